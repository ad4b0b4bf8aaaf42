from typing import Any

from django.db.models import Count, Sum

from experiments.gate import summarize
from experiments.models import Experiment, Run, Trial
from experiments.models.experiments import as_metrics
from experiments.planning.case_index import store_run_index
from experiments.planning.grading import answers_of_run
from experiments.planning.reuse import evidence_for, samples_by_revision
from experiments.planning.roster import roster


def summarize_run(run: Run) -> dict[str, Any]:
    """`statuses` accounts for every planned trial. There are no scores until all of them are done.

    `train` and `held_out` give `score` and each metric; `detail` is the gate's summary, with intervals.
    """
    groups = list(
        run.trials.values("state", "status").annotate(
            count=Count("id"), priced=Count("cost"), dollars=Sum("cost"), token_count=Sum("tokens")
        )
    )
    done = [group for group in groups if group["state"] == Trial.State.DONE]
    statuses: dict[str, int] = {}
    for group in groups:
        status = group["status"] or ("CANCELLED" if group["state"] == Trial.State.CANCELLED else "PENDING")
        statuses[status] = statuses.get(status, 0) + group["count"]
    detail = _detail(run) if len(done) == len(groups) else None
    is_priced = all(group["priced"] == group["count"] for group in done)
    return {
        **answers_of_run(run),
        "statuses": statuses,
        "train": means(detail and detail["splits"]["train"]),
        "held_out": means(detail and detail["splits"]["held-out"]),
        "detail": detail,
        "cost": sum(group["dollars"] for group in done) if is_priced else None,
        "tokens": sum(int(group["token_count"]) for group in done),
    }


def quoted_note(run: Run) -> str:
    count = len(run.unscored or ())
    cases = "1 case is" if count == 1 else f"{count:,} cases are"
    return f"{cases} quoted in a prompt, and so not scored." if count else ""


def finish_run(run: Run, summary: dict[str, Any]) -> None:
    run.summary = summary
    run.state = Run.State.CANCELLED if "CANCELLED" in summary["statuses"] else Run.State.FINISHED
    run.save(update_fields=["summary", "state"])
    store_run_index(run)


def refresh_summaries(experiment: Experiment, **only: int) -> None:
    """Regrading takes away the summary of each run whose grades it changes."""
    outdated = experiment.runs.filter(summary__isnull=True, **only).exclude(state=Run.State.OPEN)
    for run in outdated.select_related("work"):
        if run.work.weights.keys() != experiment.weights.keys():  # Checks have come or gone since.
            run.work.weights = experiment.weights
            run.work.save(update_fields=["weights"])
        finish_run(run, summarize_run(run))


def _detail(run: Run) -> Any:
    found = samples_by_revision(run.trials.all())
    entries = roster(run.experiment, run.problems_edition, run.unscored)
    evidence = [evidence_for(entry, candidate=found[entry.revision_id]) for entry in entries]
    return summarize(evidence, as_metrics(run.work.weights))


def means(group: Any) -> dict[str, float] | None:
    if group is None:
        return None
    return {name: level["mean"] for name, level in group["metrics"].items()} | {"score": group["score"]["mean"]}
