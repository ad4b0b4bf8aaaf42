"""A problem as one experiment has seen it."""

from collections import Counter
from operator import attrgetter

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import Trace, Trial
from experiments.views.common import experiment_named, paged
from experiments.views.tallies import tally

RECENT_TRACES = 200


class Search(forms.Form):
    q = forms.CharField(required=False)


@requires("viewer")
def index(request: SignedInRequest, name: str) -> HttpResponse:
    experiment, search = experiment_named(name), Search(request.GET)
    problems = experiment.problem_set.problems.select_related("revision").defer("revision__data").order_by("id")
    if search.is_valid() and search.cleaned_data["q"]:
        problems = problems.filter(name__icontains=search.cleaned_data["q"])
    return render(request, "experiments/problems.html", {"experiment": experiment, "page": paged(request, problems)})


@requires("viewer")
def detail(request: SignedInRequest, name: str, pk: int) -> HttpResponse:
    experiment = experiment_named(name)
    problem = get_object_or_404(experiment.problem_set.problems.select_related("revision"), pk=pk)
    revisions = dict(problem.revisions.values_list("id", "number"))
    # By revision alone, so that the database doesn't start from all of the experiment's trials.
    everywhere = Trial.objects.filter(revision__in=revisions).exclude(state=Trial.State.CANCELLED)
    own = [row for row in everywhere.values_list("experiment", "version", "revision", "id") if row[0] == experiment.pk]
    page = paged(request, sorted({row[1:3] for row in own}, reverse=True), 20)
    shown = set(page)
    trials = everywhere.filter(version__in=[version for version, _ in shown])
    tallies = tally(trials, attrgetter("version_id", "revision_id"), experiment.metrics)
    versions = experiment.versions.defer("content").in_bulk([version for version, _ in shown])
    recent = Trace.objects.filter(
        pk__in=sorted(row[3] for row in own)[-RECENT_TRACES:],
        trial__version__simulated=experiment.live_version.simulated,
    )
    disputes = list(recent.values_list("data__disputed", flat=True))
    context = {
        "experiment": experiment,
        "problem": problem,
        "weights": experiment.metrics,
        "page": page,
        "rows": [(versions[version], revisions[revision], tallies[version, revision]) for version, revision in page],
        "traces": len(disputes),
        "disputed": Counter(call for calls in disputes for call in dict.fromkeys(calls or ())).most_common(10),
    }
    return render(request, "experiments/problem.html", context)
