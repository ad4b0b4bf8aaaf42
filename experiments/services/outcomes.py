"""What a piece of work came to, as plain data for scripts."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db.models import Count, Min

from experiments.models import InvalidProposal, Iteration, Run, Work
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.surprise import surprise
from experiments.services.grades import about_grades
from experiments.verdicts import RunningCost

CRASHES_NAMED = 10


def outcome(work: Work) -> dict[str, Any]:
    common = {
        "work": work.pk,
        "kind": work.kind,
        "experiment": work.experiment.name,
        "state": work.state,
        "message": work.message,
        "resume_at": work.resume_at.isoformat() if work.resume_at else None,
        "cost": work.cost if work.cost_is_known else None,
        "uncertain_cost": work.uncertain_cost,
        "cache_saving": work.cache_saving,
        "flex_saving": work.flex_saving,
        "tokens": work.tokens,
        "uncertain_tokens": work.uncertain_tokens,
        "crashed": work.trials_crashed,
        "crashes": _crashes(work),
        "cut_off": work.trials.filter(diagnoses__icontains='"cut-off"').count(),
        "trials": work.trials_done,
        "estimate_note": surprise(work),
    }
    if work.kind == Work.Kind.REGRADE:
        return common | _regrade_outcome(work)
    if work.kind == Work.Kind.SWEEP:
        return common | _sweep_outcome(work)
    if work.kind == Work.Kind.RUN:
        return common | _run_outcome(work.runs.latest("id"))
    if work.kind != Work.Kind.CAMPAIGN:
        return iteration_outcome(iteration_of(work)) | common
    iterations = work.iterations.select_related("measurement", "candidate").order_by("id")
    found = _search_outcome(work) if "trials" in work.options else {}
    return (
        common
        | found
        | {
            "iterations": [iteration_outcome(iteration) for iteration in iterations],
            "refusals": list(
                InvalidProposal.objects.filter(campaign=work).order_by("id").values("step", "text", "repaired")
            ),
            "url": settings.KIBITZER_URL + work.get_absolute_url(),
        }
    )


def _search_outcome(work: Work) -> dict[str, Any]:
    """`gain` is the result: the change in M on the problems that the search never used."""
    from experiments.planning.search import state_of
    from experiments.planning.search_verdict import result_of

    iteration = work.iterations.first()
    measurement = iteration and iteration.measurement
    return {
        "best": iteration and iteration.candidate.spec.templates,
        "verdict": measurement and measurement.verdict,
        "gain": measurement and result_of(measurement.report),
        "training_gain": iteration and state_of(work.search).training_gain(),
        "optimizer_calls": work.replies.count(),
        "weights": work.weights,
    }


def _crashes(work: Work) -> list[dict[str, Any]]:
    """The first problems that had a trial crash, each with the number of such trials and one of their errors."""
    crashed = work.trials.filter(status=RUNTIME_ERROR) if work.trials_crashed else work.trials.none()
    by_problem = crashed.values_list("revision__problem__name").annotate(Count("id"), Min("error"), first=Min("id"))
    rows = by_problem.order_by("first")[:CRASHES_NAMED]
    return [{"problem": problem, "trials": count, "error": error} for problem, count, error, _ in rows]


def iteration_of(work: Work) -> Iteration:
    return Iteration.objects.filter(runs__work=work).latest("id")


def iteration_outcome(iteration: Iteration) -> dict[str, Any]:
    measurement = iteration.measurement
    open_runs = iteration.runs.filter(state=Run.State.OPEN)
    common = {
        "iteration": iteration.number,
        "reason": iteration.reason,
        "require": iteration.requirement.name,
        "optimizer_model": iteration.optimizer_model or None,
        "edits": iteration.edits and [{k: v for k, v in edit.items() if k != "edit"} for edit in iteration.edits],
        "simulated": iteration.candidate.simulated,
        "url": settings.KIBITZER_URL + iteration.get_absolute_url(),
    }
    if measurement is None or open_runs.exists():
        so_far = iteration.work.trials.done().filter(runs__in=open_runs, created_at__gte=iteration.created_at).count()
        sentence = "No verdict yet: planned trials are missing."
        return common | {
            "verdict": "incomplete",
            "sentence": sentence,
            "passed": False,
            "trials": so_far,
            "fixed": [],
            "broken": [],
            "carries": False,
            **RunningCost.of({})._asdict(),
        }
    report = measurement.report
    return common | {
        "verdict": measurement.verdict,
        "sentence": measurement.sentence,
        "passed": iteration.passed,
        "trials": measurement.new_trials,
        "cost": measurement.cost,
        "fixed": report["fixed"],
        "broken": report["broken"],
        "carries": bool(report["carries"] and report["carries"]["shown"]),
        **measurement.running_cost._asdict(),
        "report": report,
        **about_grades(iteration),
    }


def _sweep_outcome(work: Work) -> dict[str, Any]:
    from experiments.services import sweeps

    rows, scale = sweeps.table(work), sweeps.scale_of(work)
    return {
        "rows": [asdict(row) | {"text": sweeps.in_words(row, scale)} for row in rows],
        "score_name": scale.name,
        "simulated": work.experiment.live_version.simulated,
        "url": settings.KIBITZER_URL + work.get_absolute_url(),
    }


def _regrade_outcome(work: Work) -> dict[str, Any]:
    iterations = Iteration.objects.filter(pk__in=work.options.get("recomputed", ())).order_by("id")
    ungraded = work.experiment.trials.filter(status=RUNTIME_ERROR).exclude(answer_digest="")
    return {
        "regraded": work.answers_regraded,
        "changed": work.grades_changed,
        "ungraded": ungraded.count(),
        "errors": list(ungraded.values_list("error", flat=True).distinct()[:3]),
        "recomputed": [iteration_outcome(iteration) for iteration in iterations],
        "simulated": work.experiment.live_version.simulated,
        "url": settings.KIBITZER_URL + work.get_absolute_url(),
    }


def _run_outcome(run: Run) -> dict[str, Any]:
    from experiments.planning.summary import summarize_run

    summary = run.summary or summarize_run(run)
    return {
        "run": run.pk,
        "simulated": run.version.simulated,
        "planned": run.planned,
        "weights": run.work.weights,
        "quoted": run.unscored or [],
        **{key: summary[key] for key in ("statuses", "train", "held_out", "detail")},
        **{key: summary.get(key) for key in ("warning", "unanswered", "labels")},
        "errors": list(run.trials.exclude(error="").order_by().values_list("error", flat=True).distinct()[:3]),
        "url": settings.KIBITZER_URL + run.get_absolute_url(),
    }
