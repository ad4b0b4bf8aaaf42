"""What a piece of work does once all its planned trials are done."""

from dataclasses import replace

from django.db.models import Count

from experiments.gate import Plan, Report
from experiments.models import Lease, Run, Work
from experiments.planning.campaign import next_step
from experiments.planning.comparison import Comparison
from experiments.planning.consulting import OptimizerStep
from experiments.planning.measurement import recompute_undecided, record_measurement
from experiments.planning.regrading import RegradeStep, next_regrading
from experiments.planning.search_verdict import within_means
from experiments.planning.summary import finish_run, refresh_summaries, summarize_run
from experiments.planning.sweep import advance_sweep
from experiments.verdicts import ACCEPTED

LONGEST_ERROR = 600


def advance(lease: Lease) -> OptimizerStep | RegradeStep | None:
    """Takes one step, and is called until the work is over. Returns what needs a model, if anything does."""
    work = Work.objects.select_related("experiment__problem_set").get(pk=lease.work_id)
    if work.has_only_crashes:
        with lease.writing() as work:
            stop_early(work, _why_everything_crashed(work))
        return None
    if work.trials_outstanding:
        return None
    if regrading := next_regrading(work):
        return regrading
    if work.experiment.pipeline.grader:
        with lease.writing() as locked:
            refresh_summaries(locked.experiment)
    if work.kind == Work.Kind.REGRADE:
        recomputed = recompute_undecided(work.experiment)
        with lease.writing() as work:
            work.options["recomputed"] = recomputed
            work.save(update_fields=["options"])
            work.end()
    elif work.kind == Work.Kind.SWEEP:
        advance_sweep(work, lease)
    elif comparison := Comparison.under_way(work):
        _advance_comparison(comparison, lease)
    elif run := work.runs.filter(state=Run.State.OPEN).first():
        summary = summarize_run(run)
        with lease.writing() as work:
            finish_run(run, summary)
            _end_unless_campaign(work)
    elif "trials" in work.options:
        from experiments.planning.search import next_move  # Only a search needs its schema built.

        return next_move(work, lease)
    else:
        return next_step(work, lease)
    return None


def _advance_comparison(comparison: Comparison, lease: Lease) -> None:
    answer = comparison.ask_gate()
    if isinstance(answer, Plan) and "trials" in comparison.work.options:
        answer = within_means(comparison, answer)
    with lease.writing() as work:
        comparison.drop_outdated()
        if isinstance(answer, Plan):
            comparison.carry_out(answer, work)
            return
        if record_measurement(comparison, answer).verdict == ACCEPTED:
            work.steps_without_gain = 0
            work.save(update_fields=["steps_without_gain"])
        _end_unless_campaign(work)


def _end_unless_campaign(work: Work) -> None:
    if work.kind != Work.Kind.CAMPAIGN:
        work.end()


def stop_early(work: Work, message: str) -> None:
    """Finished trials and paid replies stay, and an iteration under way is `incomplete`. The caller holds the locks."""
    work.cancel_outstanding()
    if comparison := Comparison.under_way(work):
        report = comparison.ask_gate(stopped=True)
        assert isinstance(report, Report)
        comparison.drop_outdated()
        record_measurement(
            comparison, replace(report, sentence=f"No verdict. {message}") if work.has_only_crashes else report
        )
    close_runs(work)
    refresh_summaries(work.experiment)
    work.end(message, Work.State.CANCELLED)


def close_runs(work: Work) -> None:
    for run in work.runs.filter(state=Run.State.OPEN):
        finish_run(run, summarize_run(run))


def _why_everything_crashed(work: Work) -> str:
    commonest = work.trials.done().values("error").annotate(count=Count("id")).order_by("-count", "error")[0]
    return (
        f"Stopped because every trial crashed ({work.trials_done:,} of {work.trials_done:,} tried), so nothing was "
        f"measured. Mend the cause and start again. The commonest error was: {commonest['error'][:LONGEST_ERROR]}"
    )
