"""The iteration page, and one of its problems before and after."""

from operator import attrgetter
from typing import Any

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from experiments import charts
from experiments.access.decorators import SignedInRequest, requires
from experiments.metric import Metric, Scale
from experiments.models import Iteration, Measurement, ProblemResult, ProblemRevision, Run, Trial, Work
from experiments.models.experiments import REGRADED
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.case_index import has_cases, side
from experiments.services import approval, top_up
from experiments.views import answers
from experiments.views.changes import changed_parts
from experiments.views.common import number_in, paged
from experiments.views.tallies import count_diagnoses, tally
from experiments.views.trials import with_trace

MAX_CATEGORIES = 12


def get_iteration(pk: int) -> Iteration:
    related = ("experiment", "item", "work", "parent", "candidate", "measurement", "author", "base__item", "reapplies")
    return get_object_or_404(Iteration.objects.select_related(*related), pk=pk)


@requires("viewer")
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    iteration = get_iteration(pk)
    item = iteration.item
    measuring = item.state == "measuring" if item else not iteration.work.is_over
    is_stacked = item and item.state == "awaiting" and iteration.parent_id != iteration.experiment.live_id
    work = Work.objects.get(runs=iteration.runs.defer("summary").last())  # Measuring again starts new work.
    of_that_work = iteration.runs.filter(work=work).select_related("version").defer("summary").order_by("id")
    runs = {run.purpose: run for run in of_that_work}.values()  # A changed program opens them afresh.
    stacked = list(iteration.stacked.exclude(item=None).select_related("item").order_by("-id")[:5])
    context: dict[str, Any] = {
        "iteration": iteration,
        "experiment": iteration.experiment,
        "item": item,
        "scale": Scale.of(iteration.metrics),
        "can_top_up": item and item.state == "stale" and iteration in top_up.waiting(iteration.experiment),
        "can_recompute": item and item.state == "stale" and item.note == REGRADED,
        "measuring": measuring,
        "simulated": iteration.candidate.simulated,
        "parts": changed_parts(iteration.parent.spec, iteration.candidate.spec, iteration.experiment.places),
        "stack": approval.stack(iteration) if is_stacked else [iteration],
        "stacked": stacked,
        "dependants": [each for each in reversed(stacked) if each.item and each.item.state == "awaiting"],
        "reapplied_as": iteration.reapplied_as.last(),
        "work": work,
        "runs": runs,
        "earlier": iteration.measurements.filter(pk__lt=iteration.measurement_id or 0).defer("report").order_by("-id"),
    }
    if iteration.measurement and not measuring:
        context |= _evidence(request, iteration, iteration.measurement)
    else:
        done = Trial.objects.done().filter(runs__in=list(runs)).values("runs__purpose")
        counted = done.annotate(finished=Count("id"), crashes=Count("id", filter=Q(status=RUNTIME_ERROR)))
        context["counts"] = {run.purpose: {"finished": 0, "crashed": 0} for run in runs}
        context["counts"] |= {row["runs__purpose"]: {**row, "crashed": row["crashes"]} for row in counted}
    return render(request, "experiments/iteration.html", context)


def _evidence(request: SignedInRequest, iteration: Iteration, measurement: Measurement) -> dict[str, Any]:
    report, weights = measurement.report, iteration.metrics
    overall = report["overall"] or report.get("tried")
    axes = charts.Axes.of(weights, overall["metrics"] if overall else (), request.GET)
    return figures(iteration, measurement) | {
        "has_trade": len(report["contributions"] or ()) > 1 and not Scale.of(weights).metric,
        "axes": axes,
        "figure": charts.trade_off(iteration, overall, axes) if overall else None,
        **(
            {"answers": answers.of_iteration(iteration, measurement, request.GET)}
            if has_cases(iteration.experiment)
            else _problems(request, iteration, measurement)
        ),
    }


def figures(iteration: Iteration, measurement: Measurement) -> dict[str, Any]:
    """What the verdict and its tables need, whoever reads them."""
    report, weights = measurement.report, iteration.metrics
    overall = report["overall"] or report.get("tried")
    reported = {name: weights.get(name, Metric(0.0)) for name in [*weights, *(overall["metrics"] if overall else ())]}
    categories = [
        (name, group) for name, group in report["categories"].items() if group and len(report["categories"]) > 1
    ]
    categories.sort(key=lambda pair: pair[1]["score"]["change"] or 0)
    groups = [(name, report["splits"][name], True) for name in ("train", "held-out")]
    groups += [(name, group, False) for name, group in categories[:MAX_CATEGORIES]]
    return {
        "measurement": measurement,
        "report": report,
        "counts": report["counts"],
        "weights": weights,
        "terms": list(reported.items()),  # A template would take `.items` for a metric of that name.
        "quality": [name for name, metric in weights.items() if metric.is_quality],
        "broken": measurement.problems.order_by("rank")[: min(len(report["broken"]), 4)],
        "crashed": sum(counts["crashed"] for counts in report["counts"].values()),
        "groups": groups,
        "group_scores": [group["score"] for _, group, _ in groups if group],
        "more_categories": max(0, len(categories) - MAX_CATEGORIES),
    }


def _problems(request: SignedInRequest, iteration: Iteration, measurement: Measurement) -> dict[str, Any]:
    page = paged(request, measurement.problems.order_by("rank"))
    return {"page": page, **problem_rows(iteration, list(page))}


def problem_rows(iteration: Iteration, results: list[ProblemResult]) -> dict[str, Any]:
    diagnosed: dict[int, list[Any]] = {result.revision_id: [] for result in results}
    candidate_trials = side(iteration, Run.Purpose.CANDIDATE).filter(revision__in=diagnosed)
    for revision_id, diagnoses in candidate_trials.exclude(diagnoses=[]).values_list("revision", "diagnoses"):
        diagnosed[revision_id].append(diagnoses)
    return {
        "results": [(result, count_diagnoses(diagnosed[result.revision_id])) for result in results],
        "problem_scores": [result.row["score"] for result in results],
    }


@requires("viewer")
def before_and_after(request: SignedInRequest, pk: int, revision_id: int) -> HttpResponse:
    iteration = get_iteration(pk)
    revisions = ProblemRevision.objects.filter(problem__problem_set=iteration.experiment.problem_set_id)
    revision = get_object_or_404(revisions.select_related("problem"), pk=revision_id)
    row = revision.results.filter(measurement=iteration.measurement_id or 0).values_list("row", flat=True).first()
    sides = []
    for key, other, purpose, version in (
        ("before", "after", Run.Purpose.BASELINE, iteration.parent),
        ("after", "before", Run.Purpose.CANDIDATE, iteration.candidate),
    ):
        trials = side(iteration, purpose).filter(revision=revision)
        group = tally(trials, attrgetter("revision_id"), iteration.metrics).get(revision.pk)
        chosen = (number_in(request, key) or group.typical(iteration.metrics)) if group else 0
        address = f"?{key}={{}}&{other}={number_in(request, other) or ''}"
        trial = with_trace(trials, chosen).first()
        # The verdict's own figures: it leaves out trials that chose what to measure next.
        counted = {"score": row["score"][key], "trials": row[f"{purpose}_trials"]} if row and row["score"] else None
        sides.append(
            {
                "key": key,
                "version": version,
                "tally": group,
                "counted": counted,
                "address": address,
                "trial": trial,
                "counted_ids": iteration.measurement and iteration.measurement.counted_ids(trials),
            }
        )
    context = {
        "iteration": iteration,
        "experiment": iteration.experiment,
        "revision": revision,
        "row": row,
        "weights": iteration.metrics,
        "scale": Scale.of(iteration.metrics),
        "sides": sides,
    }
    return render(request, "experiments/before_and_after.html", context)
