"""A problem as one experiment has seen it."""

from collections import Counter
from operator import attrgetter, itemgetter

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.metric import Scale
from experiments.models import Trace, Trial
from experiments.models.bulk import among
from experiments.planning.case_index import has_cases
from experiments.views.answers import inputs_of, revisions_holding, search_words
from experiments.views.common import experiment_named, paged
from experiments.views.tallies import tally

RECENT_TRACES = 200
# A changed problem or program starts a new row, even under the same version.
GROUP = ("version_id", "revision_id", "fingerprint")


@requires("viewer")
def index(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    problems = experiment.problem_set.problems.select_related("revision").order_by("id")
    if words := search_words(request.GET):
        problems = problems.filter(revision__in=among(revisions_holding(experiment, words)))
    page = paged(request, problems)
    rows = [(problem, " · ".join(text for _, text in inputs_of(problem.revision))) for problem in page]
    context = {"experiment": experiment, "page": page, "rows": rows, "has_cases": has_cases(experiment)}
    return render(request, "experiments/problems.html", context)


@requires("viewer")
def detail(request: SignedInRequest, name: str, pk: int) -> HttpResponse:
    experiment = experiment_named(name)
    problem = get_object_or_404(experiment.problem_set.problems.select_related("revision"), pk=pk)
    revisions = dict(problem.revisions.values_list("id", "number"))
    # By revision alone, so that the database doesn't start from all of the experiment's trials.
    everywhere = Trial.objects.filter(revision__in=revisions).exclude(state=Trial.State.CANCELLED)
    rows = everywhere.values_list("id", "state", "experiment_id", *GROUP, named=True)
    own = sorted(row for row in rows if row.experiment_id == experiment.pk)
    groups = reversed(dict.fromkeys(map(attrgetter(*GROUP), own)))
    page = paged(request, sorted(groups, key=itemgetter(0), reverse=True), 20)
    version_ids = [key[0] for key in page]
    tallies = tally(everywhere.filter(version__in=version_ids), attrgetter(*GROUP), experiment.metrics)
    versions = experiment.versions.defer("content").in_bulk(version_ids)
    current = [row.id for row in own if row.revision_id == problem.revision_id and row.state == Trial.State.DONE]
    disputes = list(Trace.objects.filter(pk__in=current[-RECENT_TRACES:]).values_list("data__disputed", flat=True))
    context = {
        "experiment": experiment,
        "problem": problem,
        "weights": experiment.metrics,
        "scale": Scale.of(experiment.metrics),
        "page": page,
        "rows": [(versions[key[0]], revisions[key[1]], tallies[key]) for key in page],
        "traces": len(disputes),
        "disputed": Counter(call for calls in disputes for call in dict.fromkeys(calls or ())).most_common(10),
    }
    return render(request, "experiments/problem.html", context)
