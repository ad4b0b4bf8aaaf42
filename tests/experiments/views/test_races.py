"""People who act at the same moment, on pages that were all up to date."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from experiments.access import guard
from experiments.models import Comment, Decision, Iteration
from experiments.services.review import decide
from tests.conftest import signed_in
from tests.experiments.views.reading import button_value, guard_of
from tests.quiz import live_spec, measured, saying

pytestmark = pytest.mark.slow


@pytest.fixture
def forms(quiz, reviewer):
    """With v2 live: two iterations that await a decision on it, and one that is stale."""
    first, stale = (measured(quiz, saying(quiz, advice)) for advice in ("Think.", "Be brief."))
    decide(first.item, reviewer, approve=True)
    one, other = (measured(quiz, saying(quiz, f"Think twice. {word}.")) for word in ("One", "Other"))

    def form(page, address, holding="", **fields):
        client = signed_in(reviewer)
        shown = client.get(page)
        if "start" in fields:
            fields["start"] = button_value(shown, "start")
        return client, address, fields | guard_of(shown, holding)

    def deciding(iteration, action):
        return lambda: form(
            iteration.get_absolute_url(), f"/review/{iteration.item_id}/", "/review/", action=action, reason="Why."
        )

    reapply = f"{stale.get_absolute_url()}reapply/"
    return {
        "approve": deciding(one, "approve"),
        "approve another": deciding(other, "approve"),
        "reject": deciding(one, "reject"),
        "comment": deciding(one, "comment"),
        "reapply": lambda: form(reapply, reapply, start=""),
        "roll back": lambda: form("/experiments/quiz/versions/1/", "/experiments/quiz/versions/1/roll-back/"),
    }


def at_once(*forms):
    def send(form):
        client, address, fields = form
        try:
            return client.post(address, fields)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(forms)) as pool:
        responses = list(pool.map(send, forms))
    assert all(response.status_code < 400 for response in responses)
    return responses


@pytest.fixture
def abreast(monkeypatch):
    """Both pass the first check before either acts, so only the check under the lock can part them."""
    barrier, expect = Barrier(2, timeout=60), guard.expect
    monkeypatch.setattr(guard, "expect", lambda *stamps: (expect(*stamps), barrier.wait()))


@pytest.mark.parametrize(
    "pair",
    [
        ("approve", "approve"),
        ("approve", "reject"),
        ("approve", "approve another"),
        ("approve", "roll back"),
        ("roll back", "approve"),
        ("roll back", "roll back"),
    ],
    ids=" and ".join,
)
def test_one_of_two_decisions_stands(quiz, forms, abreast, pair):
    at_once(*(forms[name]() for name in pair))
    [decision] = Decision.objects.order_by("id")[1:]
    assert quiz.activations.count() == 2 + decision.approved
    assert live_spec(quiz) == quiz.activations.latest("id").version.spec


@pytest.mark.parametrize("rival", ["reapply", "approve", "roll back"])
def test_a_change_is_reapplied_once_and_only_to_the_version_that_was_shown(quiz, forms, abreast, rival):
    at_once(forms["reapply"](), forms[rival]())
    parents = list(Iteration.objects.exclude(reapplies=None).values_list("parent__number", flat=True))
    assert parents in ([[2]] if rival == "reapply" else [[2], []])
    assert Decision.objects.count() == (1 if rival == "reapply" else 2)


def test_the_same_form_four_times_at_once(forms, reviewer):
    _, address, fields = forms["comment"]()
    responses = at_once(*((signed_in(reviewer), address, fields) for _ in range(4)))
    assert len({response.url for response in responses}) == Comment.objects.count() == 1


@pytest.mark.services
def test_all_of_these_on_postgresql(postgres):
    environment = os.environ | {"KIBITZER_TEST_DATABASE_URL": postgres.url}
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not services", __file__]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
