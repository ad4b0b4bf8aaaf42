"""What the rounds of a trace show about each frozen witness."""

from collections.abc import Sequence

from experiments.pipelines.witness.trace import WRITERS, Deadlock, Round, Writer

Failures = list[list[Writer]]  # Who failed a frozen witness, for each round in which someone did.


def failures(rounds: Sequence[Round]) -> dict[str, Failures]:
    found: dict[str, Failures] = {}
    for row in (row for each in rounds for row in each["witnesses"]):
        if row["failing"] and row["state"] != "open":
            found.setdefault(row["call"], []).append(row["failing"])
    return found


def traded_sides(failed: Failures) -> bool:
    return all([writer] in failed for writer in WRITERS)


def keeps_breaking(writer: Writer, failed: Failures) -> bool:
    return sum(writer in writers for writers in failed) > 1


def unanswered(writer: Writer, this: Round) -> list[str]:
    """Witnesses that stay open because the writer's code doesn't load, hangs or crashes."""
    return [row["call"] for row in this["witnesses"] if row["state"] == "open" and writer in row["failing"]]


def deadlock(rounds: Sequence[Round]) -> Deadlock | None:
    """A trial is stuck if it ends by failing a witness that had been failed before."""
    failed = failures(rounds)
    stuck = [row for row in rounds[-1]["witnesses"] if row["failing"] and len(failed.get(row["call"], [])) > 1]
    if not stuck:
        return _without_result(rounds)
    if calls := [row["call"] for row in stuck if traded_sides(failed[row["call"]])]:
        return {"kind": "trading-sides", "cause": "The writers trade sides on a frozen witness.", "calls": calls}
    if calls := [row["call"] for row in stuck if len(row["failing"]) == len(WRITERS)]:
        return {"kind": "both-fail", "cause": "Neither writer manages to pass a frozen witness.", "calls": calls}
    writer = stuck[0]["failing"][0]
    calls = [row["call"] for row in stuck if writer in row["failing"]]
    cause = f"Writer {writer.upper()} keeps breaking a frozen witness."
    return {"kind": "breaks-frozen", "cause": cause, "calls": calls}


def _without_result(rounds: Sequence[Round]) -> Deadlock | None:
    for writer in WRITERS:
        earlier = {call for each in rounds[:-1] for call in unanswered(writer, each)}
        if calls := [call for call in unanswered(writer, rounds[-1]) if call in earlier]:
            cause = f"Writer {writer.upper()}'s code keeps giving no result: it doesn't load, hangs or crashes."
            return {"kind": "no-result", "cause": cause, "calls": calls}
    return None
