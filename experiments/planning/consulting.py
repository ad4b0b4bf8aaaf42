"""Asking the optimizer for changes, as both kinds of campaign do."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from experiments.errors import InputError
from experiments.models import Experiment, InvalidProposal, Iteration, Lease, ReviewItem, StoredReply, Work
from experiments.models.work import CHANGED
from experiments.optimizer.answers import Answers
from experiments.optimizer.findings import Findings
from experiments.optimizer.propose import Proposal, propose
from experiments.pipelines.base import Pipeline
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.regrading import AskFor
from experiments.providers.base import Origin
from experiments.text import storable
from experiments.verdicts import ACCEPTED

LONGEST_CAUSE = 600
FIRST_QUESTIONS = 3


@dataclass(frozen=True)
class OptimizerStep:
    """Questions to the optimizer, which are asked side by side, and what is done with its answers."""

    lease: Lease
    pipeline: Pipeline
    answers: Answers
    questions: Sequence[tuple[Findings, Sequence[VersionSpec]]]  # Each with the versions that it may not repeat.
    model: str
    seed: str
    number: int
    replies: dict[str, StoredReply]
    use: Callable[[Work, list[Proposal]], None]

    @classmethod
    def of(
        cls,
        work: Work,
        lease: Lease,
        answers: Answers,
        questions: Sequence[tuple[Findings, Sequence[VersionSpec]]],
        use: Callable[[Work, list[Proposal]], None],
    ) -> "OptimizerStep":
        experiment, number = work.experiment, work.steps_done + 1
        seed = f"{experiment.live_version.digest}/{experiment.iterations.count()}"
        replies = {reply.position: reply for reply in work.replies.filter(position__startswith=f"step-{number}/")}
        return cls(lease, experiment.pipeline, answers, questions, work.options["model"], seed, number, replies, use)

    async def consult(self, ask_for: AskFor) -> list[Proposal]:
        async def one(number: int, findings: Findings, tried: Sequence[VersionSpec]) -> Proposal:
            prefix = f"step-{self.number}/{number + 1}/" if len(self.questions) > 1 else f"step-{self.number}/"
            ask = ask_for({"optimizer": self.model}, Origin(self.seed), self.replies, prefix)
            return await propose(ask, self.pipeline, findings, tried, answers=self.answers)

        # A campaign's first few come alone, so that an optimizer that can't work costs little.
        numbered = list(enumerate(self.questions))
        first = FIRST_QUESTIONS if self.number == 1 else len(numbered)
        proposals = await _all([one(number, *question) for number, question in numbered[:first]])
        if any(proposal.candidate for proposal in proposals):
            proposals += await _all([one(number, *question) for number, question in numbered[first:]])
        return proposals

    def record(self, proposals: list[Proposal]) -> None:
        with self.lease.writing() as work:
            if paused_by_change(work):
                return
            work.steps_done += 1
            work.steps_without_gain += 1  # Until a verdict says otherwise.
            work.save(update_fields=["steps_done", "steps_without_gain"])
            for proposal in proposals:
                for invalid in proposal.invalid_replies:
                    text, repaired = storable("\n".join(invalid.violations)), bool(proposal.candidate)
                    InvalidProposal.objects.create(campaign=work, step=work.steps_done, text=text, repaired=repaired)
            self.use(work, proposals)


async def _all(asking: Iterable[Awaitable[Proposal]]) -> list[Proposal]:
    """If one call is stopped, the others still finish, since their replies are paid for."""
    tasks = [asyncio.ensure_future(each) for each in asking]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


def why_it_cannot_work(pipeline: Pipeline, findings: Findings) -> str:
    """What stops the parent from running would get every proposal refused."""
    try:
        pipeline.check(findings.parent, findings.current_problems)
    except InputError as error:
        return f"Stopped because no change could be measured. Mend the cause and start again: {error}"
    return ""


def why_all_were_refused(work: Work) -> str:
    causes = list(work.invalid_proposals.order_by("-id").values_list("text", flat=True))
    return (
        "Stopped because every proposal of the optimizer was refused, so nothing was measured. The commonest cause "
        f"was: {' '.join(max(causes, key=causes.count).split())[:LONGEST_CAUSE]}"
    )


def top_of_stack(experiment: Experiment) -> Iteration | None:
    """The last of the `better` iterations that lead on from the live version and still await sign-off."""
    pending = experiment.iterations.filter(item__state=ReviewItem.State.AWAITING, item__verdict=ACCEPTED)
    top = None
    for iteration in pending.order_by("id"):
        if iteration.base_id == top.pk if top else iteration.parent_id == experiment.live_id:
            top = iteration
    return top


def paused_by_change(work: Work) -> bool:
    """A campaign's runner scores by the settings that it began with, so it must not open an iteration under others."""
    if work.experiment_edition == work.experiment.edition:
        return False
    work.pause_for(CHANGED)
    work.save()
    return True
