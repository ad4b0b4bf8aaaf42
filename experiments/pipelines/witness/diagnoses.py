"""What went wrong in a trial, in sentences that the optimizer may read."""

from experiments.pipelines.base import Diagnosis
from experiments.pipelines.witness import history
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.trace import WRITERS, Row, WitnessTrace


def diagnose(task: Task, trace: WitnessTrace) -> list[Diagnosis]:
    found = []

    def add(kind: str, text: str, calls: list[str]) -> None:
        if calls:
            example = next((f", as on {call[:120]}" for call in calls if not task.is_hidden(call)), "")
            found.append(Diagnosis(kind, f"{text}{example}."))

    failures = history.failures(trace["rounds"])
    for writer in WRITERS:
        broken = [call for call, failed in failures.items() if history.keeps_breaking(writer, failed)]
        add("breaks-frozen", f"Writer {writer.upper()} keeps breaking a frozen witness", broken)
    traded = [call for call, failed in failures.items() if history.traded_sides(failed)]
    add("trading-sides", "The writers trade sides", traded)
    suspect = [row["call"] for each in trace["rounds"] for row in each["witnesses"] if _both_fail_their_own(row)]
    add("harness-fault", "Suspected harness fault: both writers propose a witness and fail it in the same way", suspect)
    if trace.get("same_misses"):
        found.append(Diagnosis("wrong-agreement", "The writers agree on a reading that the hidden judge rejects."))
    return found


def _both_fail_their_own(row: Row) -> bool:
    claims, results = row["claims"], row["results"]
    return (
        row["state"] in ("ruled", "open")
        and len(claims) == len(WRITERS)
        and claims["a"] == claims["b"] != results["a"] == results["b"]
    )
