from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from coach.costs import costs_of
from coach.importing import Import, describe, describe_skipped
from coach.models import EpisodeTurn, Session, Suggestion, Turn
from coach.readers.loose import label
from coach.views.log import ProjectFilter
from experiments.access.decorators import requires
from experiments.views.common import errors_as_messages, number_in, paged

TURNS_A_PAGE = 100
LISTED = 50


@requires("viewer")
def session_list(request: HttpRequest) -> HttpResponse:
    form = ProjectFilter(request)
    project = form.chosen["project"]
    page = paged(request, Session.objects.listed(project and project.pk).prefetch_related("project"))
    rows: dict[str, Any] = {
        session.key: {"session": session, "calls": 0, "failed": 0, "fired": 0, "agents": -1} for session in page
    }
    agents = Session.objects.filter(key__in=rows).annotate(fired=Count("suggestions"))
    for key, calls, failed, fired in agents.values_list("key", "calls", "failed_edits", "fired"):
        row = rows[key]
        row["calls"] += sum(calls.values())
        row["failed"] += failed
        row["fired"] += fired
        row["agents"] += 1
    is_new = not any(session.project.is_real for session in page) and not project and not page.has_other_pages()
    context = {"form": form, "page": page, "rows": rows.values(), "is_new": is_new}
    if "imported" in request.GET:
        context["costs"] = costs_of(None)
    return render(request, "coach/sessions.html", context)


@requires("viewer")
def find_session(request: HttpRequest, key: str) -> HttpResponse:
    session = Session.objects.filter(key=label(key), agent="").first()
    return redirect(session) if session else render(request, "coach/no_session.html", status=404)


@requires("viewer")
def timeline(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(Session.objects.select_related("project", "parent"), pk=pk)
    turns = Paginator(session.turns.order_by("at", "id"), TURNS_A_PAGE)
    chosen = number_in(request, "suggestion")
    page = turns.get_page(request.GET.get("page") or _page_of(session, chosen))
    context = {
        "session": session,
        "page": page,
        "rows": _with_suggestions(session, list(page), chosen),
        "subagents": session.subagents.order_by("started_at")[:LISTED],
        "relatives": Session.objects.filter(origin=session.origin, agent="").exclude(key=session.key)[:LISTED],
        "suggestions": session.suggestions.order_by("at", "id")[:LISTED],
        "totals": session.suggestions.aggregate(
            fired=Count("id"),
            spoken=Count("id", filter=Q(delivery="spoken")),
            heeded=Count("id", filter=Q(delivery="spoken", followed=True)),
        ),
    }
    return render(request, "coach/timeline.html", context)


def _page_of(session: Session, suggestion_id: int | None) -> int:
    suggestion = session.suggestions.filter(pk=suggestion_id).first() if suggestion_id else None
    if not suggestion:
        return 1
    turn = session.turns.filter(key=suggestion.event).first()
    before = Q(at__lt=turn.at) | Q(at=turn.at, pk__lt=turn.pk) if turn else Q(at__lt=suggestion.at)
    return session.turns.filter(before).count() // TURNS_A_PAGE + 1


def _with_suggestions(session: Session, turns: list[Turn], chosen: int | None) -> list[dict[str, Any]]:
    by_call: defaultdict[str, list[Suggestion]] = defaultdict(list)
    for suggestion in session.suggestions.filter(call__in=[call["id"] for turn in turns for call in turn.calls]):
        by_call[suggestion.call].append(suggestion)
    episode = EpisodeTurn.objects.filter(suggestion=chosen, turn__in=turns) if chosen else EpisodeTurn.objects.none()
    spent = set(episode.values_list("turn", flat=True))
    return [
        {"turn": turn, "calls": [(call, by_call[call["id"]]) for call in turn.calls], "in_episode": turn.pk in spent}
        for turn in turns
    ]


@requires("reviewer")
def upload(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        with errors_as_messages(request):
            result = Import()
            for file in request.FILES.getlist("transcripts"):
                result.read(label(file.name), file)
            counts = result.finish()
            messages.success(request, describe(counts))
            for warning in [*counts["warnings"], *describe_skipped(counts)]:
                messages.warning(request, warning)
            return redirect(f"{reverse('coach:sessions')}?imported")
    return render(request, "coach/upload.html")
