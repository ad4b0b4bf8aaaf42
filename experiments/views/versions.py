"""An experiment's line of versions: its history, any two compared, and rollback."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.html import format_html_join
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
    live, versions = experiment.live_version, experiment.versions.order_by("-number")
    # A search leaves hundreds of versions that were only tried.
    listed = versions.filter(
        Q(pk__in=experiment.activations.values("version"))
        | Q(pk__in=experiment.runs.values("version"))
        | Q(number__in=[number_in(request, side) or 0 for side in "ab"])
    )
    titles = dict(listed.values_list("number", "proposed_in__item__title"))
    previous = experiment.activations.exclude(version=live).values_list("version__number", flat=True).last()
    default = (previous, live.number) if previous else (live.number, max(titles))
    before = get_object_or_404(versions, number=number_in(request, "a") or default[0])
    after = get_object_or_404(versions, number=number_in(request, "b") or default[1])
    titles[live.number] = "live"
    choices = [(number, f"v{number}: {title[:60]}" if title else f"v{number}") for number, title in titles.items()]
    context = {
        "experiment": experiment,
        "page": page,
        "options": [_options(choices, version.number) for version in (before, after)],
        "parts": changed_parts(before.spec, after.spec, experiment.places) if len(titles) > 1 else None,
    }
    return render(request, "experiments/versions.html", context)


def _options(choices: list[tuple[int, str]], chosen: int) -> str:
    """Django's own widget renders a template for each option, and there may be thousands."""
    rows = ((number, " selected" * (number == chosen), label) for number, label in choices)
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)


@requires("viewer")
def detail(request: SignedInRequest, name: str, number: int) -> HttpResponse:
    experiment = experiment_named(name)
    version = get_object_or_404(experiment.versions, number=number)
    context = {
        "experiment": experiment,
        "version": version,
        "was_live": version.activations.exists(),
        "proposed_in": version.proposed_in.last(),
        "parts": changed_parts(experiment.live_version.spec, version.spec, experiment.places),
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
    return redirect("version", name, number)
