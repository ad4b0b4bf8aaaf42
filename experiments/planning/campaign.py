"""A campaign that goes step by step: whether to go on, from which version, and what to ask the optimizer."""

from experiments.digest import digest
from experiments.models import Lease, Problem, Run, Trial, Work
from experiments.models.versions import version_of
from experiments.optimizer.answers import Answers
from experiments.optimizer.propose import Proposal
from experiments.planning.briefing import gather_findings, tried_versions, with_trials
from experiments.planning.consulting import (
    OptimizerStep,
    paused_by_change,
    top_of_stack,
    why_all_were_refused,
    why_it_cannot_work,
)
from experiments.planning.opening import open_iteration
from experiments.planning.reuse import reusable
from experiments.planning.roster import Entry, quoted_in, roster
from experiments.planning.trials import open_run, plan_batch

STALLED_AFTER = 5
REFUSED_AFTER = 2
BRIEFING_PROBLEMS = 300
FEW_PROBLEMS = 50


def next_step(work: Work, lease: Lease) -> OptimizerStep | None:
    experiment = work.experiment
    edition = experiment.problem_set.edition
    base = top_of_stack(experiment)
    parent = base.candidate if base else experiment.live_version
    quoted = quoted_in(experiment, edition, parent)
    entries, seeds = briefing_sample(roster(experiment, edition, quoted))
    findings = gather_findings(experiment, parent)
    fault, reason = why_it_cannot_work(experiment.pipeline, findings), _reason_to_end(work, entries)
    if work.steps_done >= min(REFUSED_AFTER, work.options["steps"]) and not work.iterations.exists():
        fault = fault or why_all_were_refused(work)
    if fault or reason:
        with lease.writing() as work:
            work.end(fault or reason, Work.State.CANCELLED if fault else Work.State.FINISHED)
        return None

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
            plan_batch(work, [(open_run(work, parent, Run.Purpose.BRIEFING, edition, unscored=quoted), lacking)])
            return None
        Trial.objects.filter(pk__in=[trial.id for trials in shown.values() for trial in trials]).update(briefed=True)
        Problem.objects.filter(revisions__in=[entry.revision_id for entry in entries]).update(seen_by_optimizer=True)

    def measure(work: Work, proposals: list[Proposal]) -> None:
        [proposal] = proposals
        if proposal.candidate:
            candidate, model = version_of(work.experiment, proposal.candidate), work.options["model"]
            open_iteration(work, parent, candidate, base=base, reason=proposal.reason, optimizer_model=model)

    findings = with_trials(findings, shown, f"{experiment.iterations.count()}/{work.steps_done}")
    answers = Answers(experiment.pipeline, findings.problems)
    return OptimizerStep.of(work, lease, answers, [(findings, tried_versions(experiment))], measure)


def briefing_sample(entries: list[Entry]) -> tuple[list[Entry], int]:
    """The training problems whose traces the optimizer reads, and on how many seeds."""
    training = sorted((entry for entry in entries if not entry.held_out), key=lambda entry: digest(entry.name))
    problems, seeds = briefing_size(len(training))
    return training[:problems], seeds


def briefing_size(training_problems: int) -> tuple[int, int]:
    return min(training_problems, BRIEFING_PROBLEMS), 2 if training_problems <= FEW_PROBLEMS else 1


def _reason_to_end(work: Work, training: list[Entry]) -> str:
    if work.steps_done >= work.options["steps"]:
        return "It took all its steps."
    if work.steps_without_gain >= STALLED_AFTER:
        return f"It stalled: {STALLED_AFTER} steps in a row found nothing better."
    return "" if training else "No training problems are left."
