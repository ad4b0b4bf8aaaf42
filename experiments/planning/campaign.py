"""Between a campaign's iterations: whether to go on, from which version, and what to ask the optimizer."""

from dataclasses import dataclass

from experiments.digest import digest
from experiments.models import (
    Experiment,
    InvalidProposal,
    Iteration,
    Lease,
    Problem,
    ReviewItem,
    Run,
    StoredReply,
    Trial,
    Version,
    Work,
)
from experiments.models.versions import version_of
from experiments.models.work import CHANGED
from experiments.optimizer.findings import Findings
from experiments.optimizer.propose import Proposal, propose
from experiments.pipelines.base import Pipeline
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.briefing import gather_findings, tried_versions
from experiments.planning.opening import open_iteration
from experiments.planning.regrading import AskFor
from experiments.planning.reuse import reusable
from experiments.planning.roster import Entry, roster
from experiments.planning.trials import open_run, plan_batch
from experiments.providers.base import Origin
from experiments.text import storable
from experiments.verdicts import ACCEPTED


@dataclass(frozen=True)
class OptimizerStep:
    """One question to the optimizer, and what is done with its answer."""

    lease: Lease
    pipeline: Pipeline
    parent: Version
    base: Iteration | None
    findings: Findings
    tried: list[VersionSpec]
    model: str
    seed: str
    prefix: str
    replies: dict[str, StoredReply]

    async def consult(self, ask_for: AskFor) -> Proposal:
        ask = ask_for({"optimizer": self.model}, Origin(self.seed), self.replies, self.prefix)
        return await propose(ask, self.pipeline, self.findings, tried=self.tried)

    def record(self, proposal: Proposal) -> None:
        with self.lease.writing() as work:
            if paused_by_change(work):
                return
            work.steps_done += 1
            work.steps_without_gain += 1  # Until its verdict says otherwise.
            work.save(update_fields=["steps_done", "steps_without_gain"])
            for invalid in proposal.invalid_replies:
                text = storable("\n".join(invalid.violations))
                InvalidProposal.objects.create(
                    campaign=work, step=work.steps_done, text=text, repaired=bool(proposal.candidate)
                )
            if proposal.candidate:
                candidate = version_of(work.experiment, proposal.candidate)
                open_iteration(
                    work, self.parent, candidate, base=self.base, reason=proposal.reason, optimizer_model=self.model
                )


STALLED_AFTER = 5
BRIEFING_PROBLEMS = 300
FEW_PROBLEMS = 50


def next_step(work: Work, lease: Lease) -> OptimizerStep | None:
    experiment = work.experiment
    edition = experiment.problem_set.edition
    entries, seeds = briefing_sample(roster(experiment, edition))
    if reason := _reason_to_end(work, entries):
        with lease.writing() as work:
            work.end(reason)
        return None

    base = top_of_stack(experiment)
    parent = base.candidate if base else experiment.live_version
    # Chosen without a look at their results, or what is left for the baseline would be a biased sample.
    shown = {
        entry: sorted(trials, key=lambda trial: not trial.briefed)[:seeds]
        for entry, trials in reusable(experiment, parent, work.identity, entries).items()
    }
    lacking = {entry: seeds - len(trials) for entry, trials in shown.items() if len(trials) < seeds}
    with lease.writing() as work:
        if paused_by_change(work) or work.experiment.problem_set.edition != edition:
            return None
        if lacking:
            plan_batch(work, [(open_run(work, parent, Run.Purpose.BRIEFING, edition), lacking)])
            return None
        Trial.objects.filter(pk__in=[trial.id for trials in shown.values() for trial in trials]).update(briefed=True)
        Problem.objects.filter(revisions__in=[entry.revision_id for entry in entries]).update(seen_by_optimizer=True)
    prefix = f"step-{work.steps_done + 1}/"
    return OptimizerStep(
        lease=lease,
        pipeline=experiment.pipeline,
        parent=parent,
        base=base,
        findings=gather_findings(experiment, parent, shown),
        tried=tried_versions(experiment),
        model=work.options["model"],
        seed=f"{parent.digest}/{experiment.iterations.count()}",
        prefix=prefix,
        replies={reply.position: reply for reply in work.replies.filter(position__startswith=prefix)},
    )


def briefing_sample(entries: list[Entry]) -> tuple[list[Entry], int]:
    """The training problems whose traces the optimizer reads, and on how many seeds."""
    training = sorted((entry for entry in entries if not entry.held_out), key=lambda entry: digest(entry.name))
    problems, seeds = briefing_size(len(training))
    return training[:problems], seeds


def briefing_size(training_problems: int) -> tuple[int, int]:
    return min(training_problems, BRIEFING_PROBLEMS), 2 if training_problems <= FEW_PROBLEMS else 1


def top_of_stack(experiment: Experiment) -> Iteration | None:
    """The last of the `better` iterations that lead on from the live version and still await sign-off."""
    pending = experiment.iterations.filter(item__state=ReviewItem.State.AWAITING, item__verdict=ACCEPTED)
    top = None
    for iteration in pending.order_by("id"):
        if iteration.base_id == top.pk if top else iteration.parent_id == experiment.live_id:
            top = iteration
    return top


def _reason_to_end(work: Work, training: list[Entry]) -> str:
    if work.steps_done >= work.options["steps"]:
        return "It took all its steps."
    if work.steps_without_gain >= STALLED_AFTER:
        return f"It stalled: {STALLED_AFTER} steps in a row found nothing better."
    return "" if training else "No training problems are left."


def paused_by_change(work: Work) -> bool:
    """A campaign's runner scores by the settings that it began with, so it must not open an iteration under others."""
    if work.experiment_edition == work.experiment.edition:
        return False
    work.pause_for(CHANGED)
    work.save()
    return True
