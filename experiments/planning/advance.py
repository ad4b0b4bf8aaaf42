"""What a piece of work does once all its planned trials are done."""

from experiments.gate import Plan
from experiments.models import Lease, Run, Work
from experiments.planning.campaign import OptimizerStep, next_step
from experiments.planning.comparison import Comparison
from experiments.planning.measurement import record_measurement
from experiments.planning.summary import finish_run, summarize_run


def advance(lease: Lease) -> OptimizerStep | None:
    """Takes one step, and is called until the work is over. Returns a question for the optimizer, if there is one."""
    work = Work.objects.select_related("experiment__problem_set").get(pk=lease.work_id)
    if work.trials_outstanding:
        return None
    if comparison := Comparison.under_way(work):
        _advance_comparison(comparison, lease)
    elif run := work.runs.filter(state=Run.State.OPEN).first():
        summary = summarize_run(run)
        with lease.writing() as work:
            finish_run(run, summary)
            _end_unless_campaign(work)
    else:
        return next_step(work, lease)
    return None


def _advance_comparison(comparison: Comparison, lease: Lease) -> None:
    answer = comparison.ask_gate()
    with lease.writing() as work:
        comparison.drop_outdated()
        if isinstance(answer, Plan):
            comparison.carry_out(answer, work)
            return
        if record_measurement(comparison, answer).verdict == "better":
            work.steps_without_gain = 0
            work.save(update_fields=["steps_without_gain"])
        _end_unless_campaign(work)


def _end_unless_campaign(work: Work) -> None:
    if work.kind != Work.Kind.CAMPAIGN:
        work.end()
