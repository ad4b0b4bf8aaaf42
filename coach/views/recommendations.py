from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from coach.costs import METHOD, cost_in
from coach.models import Principle, Recommendation, Suggestion
from coach.ratchet.approval import approved_at, diff_sides, send_to_gate
from coach.ratchet.rates import difference
from coach.ratchet.recommend import present_rate
from coach.ratchet.tallies import frequency, latest_sessions, tallies
from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.views.common import errors_on
from experiments.views.limit_forms import LimitsForm

EXAMPLES = 5


@requires("viewer")
def recommendation_page(request: SignedInRequest, pk: int) -> HttpResponse:
    recommendation = get_object_or_404(Recommendation.objects.select_related("item", "project", "iteration"), pk=pk)
    project, family, rule = recommendation.project, recommendation.family, recommendation.rule
    form = LimitsForm(request.POST if request.method == "POST" else None)
    if form.is_bound:
        authorize(request, "reviewer")
        if form.is_valid():
            with errors_on(form):
                return redirect(send_to_gate(recommendation, request.user, form.limits(request)))
    before, after = diff_sides(recommendation)
    until = None if recommendation.item.state == "awaiting" else recommendation.item.created_at
    context = {
        "pattern": _pattern_in(recommendation, latest_sessions(project, family, recommendation.evidence_since, until)),
        "method": METHOD,
        "recommendation": recommendation,
        "item": recommendation.item,
        "project": project,
        "before": before,
        "after": after,
        "rate": present_rate(recommendation),
        "tally": tallies(project)[rule, family],
        "examples": Suggestion.objects.listed(project=project, rule=rule, family=family)[:EXAMPLES],
        "experiment": Principle.of(project, family).experiment if recommendation.line else None,
        "form": form,
        "since": _before_and_after(recommendation),
    }
    return render(request, "coach/recommendation.html", context)


def _before_and_after(recommendation: Recommendation) -> dict[str, Any] | None:
    """By when sessions began, since that is when an agent reads its principle."""
    at = approved_at(recommendation)
    if not at:
        return None
    project, family = recommendation.project, recommendation.family
    before = _pattern_in(recommendation, latest_sessions(project, family, None, until=at))
    after = _pattern_in(recommendation, latest_sessions(project, family, at))
    return {"before": before, "after": after, "difference": difference(after["rate"], before["rate"])}


def _pattern_in(recommendation: Recommendation, sessions: list[str]) -> dict[str, Any]:
    family, rule = recommendation.family, recommendation.rule
    return {"rate": frequency(sessions, family, rule), "cost": cost_in(sessions, family, rule)}
