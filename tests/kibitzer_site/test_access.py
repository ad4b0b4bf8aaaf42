"""Walks every URL and API operation as every kind of caller.

The addresses name rows that don't exist and the bodies are empty, so a caller who is let in gets no further than
a 404 or a complaint about the input.
"""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver

from coach.models import Project, Recommendation
from coach.rules import RULES
from coach.sample import load_sample
from experiments.access.roles import ROLES
from experiments.models import ReviewItem
from experiments.services.limits import Limits
from experiments.services.start import start_run
from kibitzer_site.api import api
from tests.quiz import make_quiz

OPEN = {"/healthz", "/sign-in/", "/sign-in/*", "/sign-out/", "/api/"}
# Anything not named here is for viewers, and an API operation that is for viewers must be a GET.
NEEDS = {
    "reviewer": {
        "/review/*/",
        "/experiments/*/versions/*/edit/",
        "/experiments/*/versions/*/roll-back/",
        "/iterations/*/reapply/",
        "/iterations/*/leave-out/",
        "POST /api/iterations/*/leave-out",
        "/iterations/*/measure-again/",
        "/iterations/*/recompute/",
        "/trials/*/correct/",
        "/experiments/*/top-up/",
        "POST /api/experiments/*/top-up",
        "/experiments/*/checks/blind/",
        "POST /api/iterations/*/recompute",
        "POST /api/trials/*/corrections",
        "/work/*/steer/",
        "/work/*/rows/*/propose/",
        "POST /api/sweeps/*/rows/*/propose",
        "POST /api/experiments/*/comparisons",
        "POST /api/experiments/*/estimates/comparison",
        "/coach/import/",
        "POST /api/experiments/*/iterations",
        "POST /api/experiments/*/rollback",
        "POST /api/iterations/*/approve-stack",
        "POST /api/iterations/*/measure",
        "POST /api/iterations/*/reapply",
        "POST /api/queue/*/approve",
        "POST /api/queue/*/comments",
        "POST /api/queue/*/reject",
        "POST /api/work/*/cancel",
        "POST /api/work/*/pause",
    },
    "admin": {
        "/new/",
        "/experiments/*/problems/*/critical/",
        "/experiments/*/problems/*/expected/",
        "/trials/*/new-case/",
        "POST /api/experiments/*/cases",
        "/experiments/*/sweeps/new/",
        "POST /api/experiments/*/sweeps",
        "POST /api/experiments/*/estimates/sweep",
        "/experiments/*/manage/",
        "/problem-sets/*/",
        "PATCH /api/experiments/*",
        "DELETE /api/experiments/*",
        "PATCH /api/problem-sets/*",
        "DELETE /api/problem-sets/*",
        "/experiments/*/runs/new/",
        "/experiments/*/campaigns/new/",
        "POST /api/connection-test",
        "POST /api/experiments",
        "POST /api/experiments/*/campaigns",
        "POST /api/experiments/*/runs",
        "POST /api/experiments/*/searches",
        "PUT /api/experiments/*/scoring",
        "PUT /api/experiments/*/checks",
        "POST /api/experiments/*/regrade",
        "POST /experiments/*/checks/",
        "/experiments/*/checks/regrade/",
        "PATCH /api/experiments/*/models",
        "POST /api/experiments/*/models/correct",
        "POST /experiments/*/models/",
        "/experiments/*/models/change/",
        "POST /api/problem-sets",
        "POST /api/problems",
        "PATCH /api/problems/*",
        "POST /api/work/*/resume",
    },
}
REPORTING = {"POST /api/coach/claude-code", "POST /api/coach/events"}
# Closed to admins too: a token is made by its own user, and it is never edited. A set has its own page.
CLOSED = {
    "/admin/access/token/add/",
    "POST /admin/access/token/*/change/",
    "POST /admin/experiments/problemset/*/change/",
}
SIGN_IN_ONLY = ("/admin/", "/tokens/", "/password/")


def routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + re.sub(r"\^\(\?P<app_label>(\w+).*", r"\1/", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            yield re.sub("<.*?>", "*", route)


def requests():
    """Method, route, and the least role that may ask for it."""
    operations = {
        (method.upper(), re.sub("{.*?}", "*", path))
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method in methods
    }
    pages = set(routes(get_resolver().url_patterns)) - OPEN - {route for _, route in operations}
    for method, route in sorted(operations | {(method, route) for route in pages for method in ("GET", "POST")}):
        names = {route, f"{method} {route}"}
        listed = [role for role, needing in NEEDS.items() if names & needing]
        if names & CLOSED:
            yield method, route, "nobody"
        elif names & REPORTING:
            yield method, route, "coach"
        elif listed or route.startswith("/admin/"):
            yield method, route, listed[0] if listed else "admin"
        else:
            assert method == "GET" or route in pages, f"say which role {method} {route} needs"
            yield method, route, "viewer"


def wrongly_answered(client, may):
    def is_let_in(method, route):
        response = client.generic(method, route.replace("*", "999"), "{}", "application/json")
        assert response.status_code < 500
        return response.status_code not in (401, 403) and not response.get("Location", "").startswith("/sign-in/")

    return [
        (method, route, needed)
        for method, route, needed in requests()
        if is_let_in(method, route) != may(route, needed)
    ]


def test_the_table_names_only_what_exists():
    known = {name for method, route, _ in requests() for name in (route, f"{method} {route}")}
    assert set().union(*NEEDS.values(), REPORTING) <= known


def test_a_stranger_gets_nothing(db):
    assert wrongly_answered(Client(), lambda route, needed: False) == []


@pytest.mark.slow
def test_a_user_with_no_role_gets_nothing(db, client):
    client.force_login(User.objects.create_user("nobody"))
    assert wrongly_answered(client, lambda route, needed: False) == []


@pytest.mark.parametrize("role", ROLES)
def test_a_person_gets_what_their_role_allows(role, make_user, client):
    client.force_login(make_user(role))
    assert wrongly_answered(client, lambda route, needed: needed in ROLES[: ROLES.index(role) + 1]) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "allows",
    [["coach"], ["viewer"], ["reviewer", "viewer", "coach"], ["admin", "reviewer", "viewer", "coach"]],
    ids=str,
)
def test_an_admins_token_gets_what_its_scope_allows(allows, token_client):
    def may(route, needed):
        return needed in allows and not route.startswith(SIGN_IN_ONLY)

    assert wrongly_answered(token_client(allows[0]), may) == []


@pytest.mark.slow
def test_pages_that_anyone_reads_take_a_stronger_role_to_change(viewer_client, reviewer_client, admin_client):
    work = start_run(make_quiz(model="practice", size=5), 1, Limits())
    load_sample()
    project = Project.objects.first()
    item = ReviewItem.objects.create(kind="recommendation")
    advice = Recommendation.objects.create(
        item=item, project=project, family="sonnet", rule=min(RULES), hits=1, total=2, evidence_since=item.created_at
    )
    for refused, allowed, path, form in [
        (reviewer_client, admin_client, "/experiments/quiz/scoring/", {}),
        (reviewer_client, admin_client, f"/work/{work.pk}/steer/", {"action": "resume"}),
        (reviewer_client, admin_client, project.get_absolute_url(), {}),
        (viewer_client, reviewer_client, advice.get_absolute_url(), {"budget": "x"}),
    ]:
        assert refused.post(path, form).status_code == 403, path
        assert allowed.post(path, form).status_code != 403, path
