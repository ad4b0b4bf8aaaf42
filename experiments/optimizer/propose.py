"""One step of the optimizer: brief it, check what it proposes, and let it repair that once."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from experiments.optimizer import changes
from experiments.optimizer.answers import Answers
from experiments.optimizer.briefing import LIMIT, Briefing, quote, write_briefing
from experiments.optimizer.findings import Findings
from experiments.optimizer.instructions import closing
from experiments.optimizer.invariants import violations
from experiments.optimizer.proposal import read_proposal
from experiments.pipelines.base import Ask, Pipeline
from experiments.pipelines.prompts import VersionSpec
from experiments.providers.base import Reply, Request, RequestRejected

ROLE = "optimizer"
SMALLEST_LIMIT = 5000
LONGEST_ECHO = 3000
MOST_VIOLATIONS = 10


@dataclass(frozen=True)
class InvalidReply:
    reply: str
    violations: list[str]


@dataclass(frozen=True)
class Proposal:
    candidate: VersionSpec | None  # None if the repair was refused too.
    reason: str
    invalid_replies: list[InvalidReply]
    briefing: Briefing


async def propose(
    ask: Ask,
    pipeline: Pipeline,
    findings: Findings,
    tried: Sequence[VersionSpec] = (),
    limit: int = LIMIT,
    answers: Answers | None = None,
) -> Proposal:
    answers = answers or await asyncio.to_thread(Answers, pipeline, findings.problems)
    categories = {problem.category for problem in findings.problems if problem.split == "train" and problem.category}

    def examine(reply: Reply) -> tuple[VersionSpec, str, list[str]]:
        reading = read_proposal(reply.text, findings.parent, categories)
        if reply.finish == "length" and not reading.is_ended:
            faults = ["The reply was cut off. Make a shorter change, and finish with === END ==="]
        else:
            faults = reading.faults or violations(
                pipeline, findings.parent, reading.candidate, findings.current_problems, tried, answers
            )
        return reading.candidate, reading.reason, faults[:MOST_VIOLATIONS]

    invalid_replies: list[InvalidReply] = []
    briefing = fullest = await asyncio.to_thread(write_briefing, pipeline, findings, limit, answers)
    shortenings = 0
    while True:
        position = ("repair" if invalid_replies else "proposal") + "/shorter" * shortenings
        user = briefing.user + "".join(_repair_request(invalid, findings.parent) for invalid in invalid_replies)
        try:
            reply = await ask(position, Request.of(ROLE, briefing.system, user))
        except RequestRejected:
            # Most likely too long for a small model, and being turned down costs nothing.
            shortenings += 1
            if limit >> shortenings < SMALLEST_LIMIT:
                raise
            briefing = await asyncio.to_thread(write_briefing, pipeline, findings, limit >> shortenings, answers)
            fullest = fullest if invalid_replies else briefing
            continue
        candidate, reason, faults = await asyncio.to_thread(examine, reply)
        if not faults:
            return Proposal(candidate, reason, invalid_replies, fullest)
        invalid_replies.append(InvalidReply(reply.text, faults))
        if len(invalid_replies) == 2:
            return Proposal(None, reason, invalid_replies, fullest)


def _repair_request(invalid: InvalidReply, parent: VersionSpec) -> str:
    faults = "\n".join(f"- {violation}" for violation in invalid.violations)
    return (
        f"\n\nYour first reply was refused, for the faults listed under it. Write it again in full, without them.\n"
        f"<refused>\n{quote(invalid.reply, LONGEST_ECHO)}\n{faults}\n</refused>\n\n{closing(changes.names(parent))}"
    )
