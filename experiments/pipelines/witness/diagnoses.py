"""What went wrong in a trial, in sentences that the optimizer may read."""

from experiments.pipelines.base import Diagnosis
from experiments.pipelines.witness import history
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.trace import WRITERS, Round, WitnessRow, WitnessTrace, Writer


def diagnose(task: Task, trace: WitnessTrace) -> list[Diagnosis]:
    found = []

    def add(kind: str, text: str, calls: list[str]) -> None:
        if calls:
            example = next((f", as on {call[:120]}" for call in calls if not task.is_hidden(call)), "")
            found.append(Diagnosis(kind, f"{text}{example}."))

    rounds = trace["rounds"]
    suspect = [call for each in rounds for call in _suspect(each)]
    failures = history.failures(rounds)
    for writer in WRITERS:
        name = f"Writer {writer.upper()}"
        broken = [call for call, failed in failures.items() if history.keeps_breaking(writer, failed)]
        add(
            "breaks-frozen", f"{name} keeps breaking a frozen witness", [call for call in broken if call not in suspect]
        )
        add("no-result", f"{name}'s final code gives no result", _without_result(writer, rounds))
        if lacking := [each["number"] for each in rounds if each["writers"][writer].get("contributed") is False]:
            until = f" until round {lacking[-1] + 1}" if rounds[-1]["writers"][writer].get("contributed") else ""
            found.append(Diagnosis("no-witness", f"{name} gave no witness that counts{until}."))
    traded = [call for call, failed in failures.items() if history.traded_sides(failed)]
    add("trading-sides", "The writers trade sides", traded)
    add("harness-fault", "Suspected harness fault: both writers propose a witness and fail it in the same way", suspect)
    if trace.get("same_misses"):
        found.append(Diagnosis("wrong-agreement", "The writers agree on a reading that the hidden tests reject."))
    return found


def _without_result(writer: Writer, rounds: list[Round]) -> list[str]:
    final = [each for each in rounds if each["writers"][writer]["code"] == rounds[-1]["writers"][writer]["code"]]
    dropped = [row["call"] for each in final for row in each.get("unrunnable", [])]
    return history.unanswered(writer, rounds[-1]) + dropped


def _suspect(this: Round) -> list[str]:
    rows = [*this["witnesses"], *this.get("unrunnable", [])]
    return [row["call"] for row in rows if _both_fail_their_own(row)]


def _both_fail_their_own(row: WitnessRow) -> bool:
    claims = row["claims"]
    # Each writer words its own exceptions.
    results = {text.partition(":")[0] if text.startswith("raises ") else text for text in row["results"].values()}
    return (
        row["state"] in ("ruled", "open")
        and len(claims) == len(WRITERS)
        and claims["a"] == claims["b"]
        and len(results) == 1
        and claims["a"] not in results
    )
