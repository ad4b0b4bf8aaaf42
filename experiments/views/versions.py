"""An experiment's line of versions: its history, any two compared, and rollback."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, requires
from experiments.services import approval
from experiments.views.changes import changed_parts
from experiments.views.common import errors_as_messages, experiment_named, number_in, paged


@requires("viewer")
def history(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    activations = experiment.activations.select_related("version", "decision__by", "decision__item")
    page = paged(request, activations.defer("version__content").order_by("-id"), 20)
    previous = experiment.activations.exclude(version=experiment.live_version).select_related("version").last()
    numbers = (
        number_in(request, "a") or (previous.version if previous else experiment.live_version).number,
        number_in(request, "b") or experiment.live_version.number,
    )
    found = {version.number: version for version in experiment.versions.filter(number__in=numbers)}
    before, after = found.get(numbers[0]), found.get(numbers[1])
    context = {
        "experiment": experiment,
        "page": page,
        "numbers": numbers,
        "newest": experiment.versions.count(),
        "parts": changed_parts(before.spec, after.spec) if before and after else None,
    }
    return render(request, "experiments/versions.html", context)


@requires("viewer")
def detail(request: SignedInRequest, name: str, number: int) -> HttpResponse:
    experiment = experiment_named(name)
    version = get_object_or_404(experiment.versions, number=number)
    context = {
        "experiment": experiment,
        "version": version,
        "was_live": version.activations.exists(),
        "proposed_in": version.proposed_in.last(),
        "parts": changed_parts(experiment.live_version.spec, version.spec),
    }
    return render(request, "experiments/version.html", context)


@requires("reviewer")
@require_POST
def roll_back(request: SignedInRequest, name: str, number: int) -> HttpResponse:
    experiment = experiment_named(name)
    version = get_object_or_404(experiment.versions, number=number)
    with errors_as_messages(request):
        approval.roll_back(experiment, version, request.user, request.POST.get("reason", ""))
        messages.success(request, f"{version} is live again.")
    return redirect("versions", name)
