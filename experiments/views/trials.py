"""A trace. Each pipeline has its own template, templates/experiments/traces/KIND.html."""

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import Trial
from experiments.views.common import paged


def with_trace(trials: QuerySet[Trial], pk: int) -> QuerySet[Trial]:
    return trials.filter(pk=pk).select_related("trace", "experiment", "version", "revision__problem")


@requires("viewer")
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    trial = get_object_or_404(with_trace(Trial.objects.all(), pk))
    seeds = Trial.objects.filter(experiment=trial.experiment, fingerprint=trial.fingerprint, revision=trial.revision)
    context = {
        "trial": trial,
        "grade_keys": True,
        "experiment": trial.experiment,
        "weights": trial.experiment.metrics,
        "seeds": seeds.filter(seed__range=(trial.seed - 15, trial.seed + 15)).order_by("seed"),
        "run": trial.runs.defer("summary").first(),
    }
    return render(request, "experiments/trial.html", context)


@requires("viewer")
def calls(request: SignedInRequest, pk: int) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("experiment"), pk=pk)
    context = {
        "subject": trial,
        "experiment": trial.experiment,
        "page": paged(request, trial.replies.order_by("id")),
    }
    return render(request, "experiments/calls.html", context)
