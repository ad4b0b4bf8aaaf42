"""A write can ask to be carried out once, and only on the state that the script read."""

import pytest

from experiments.models import Work
from experiments.services.experiments import change_scoring
from tests.quiz import run

RUNS = "/api/experiments/quiz/runs"


def post(api, path, headers, **body):
    return api.client.post(path, body, "application/json", headers=headers)


def test_a_key_is_carried_out_once(api, idle_quiz):
    key = {"Idempotency-Key": "nightly-7"}
    assert post(api, RUNS, key, seeds=1, budget=-1).status_code == 400
    first, again = (post(api, RUNS, key, seeds=1) for _ in range(2))
    assert (again.status_code, again.json(), again["Kibitzer-Repeated"]) == (202, first.json(), "true")
    assert "another request" in post(api, RUNS, key, seeds=2).json()["detail"]
    assert Work.objects.count() == 1


def test_without_the_headers_each_write_is_carried_out(api, idle_quiz):
    assert [post(api, RUNS, {}, seeds=1).status_code for _ in range(2)] == [202, 202]
    assert Work.objects.count() == 2


def test_a_write_is_refused_once_what_was_seen_has_changed(api, idle_quiz):
    seen = {"Kibitzer-Seen": api.get("/experiments/quiz")["seen"]}
    assert post(api, RUNS, seen, seeds=1).status_code == 202
    change_scoring(idle_quiz, {"correctness": 7.0}, 0)
    refused = post(api, RUNS, seen, seeds=1)
    assert (refused.status_code, Work.objects.count()) == (409, 1)
    assert "The scoring" in refused.json()["detail"]


@pytest.mark.parametrize(
    "seen", ["", "x", "a.b:1", "experiments.trace:1:a", "experiments.work:x:a", "experiments.work"]
)
def test_a_value_that_we_never_gave_out(api, idle_quiz, seen):
    assert post(api, RUNS, {"Kibitzer-Seen": seen}, seeds=1).status_code == 400


@pytest.mark.parametrize(
    ("limit", "too_low", "enough", "words"),
    [
        ({"max_trials": 3}, {"budget": 50}, {"max_trials": 4}, "Raise the trial limit"),
        ({"budget": 1e-6}, {"budget": 2e-6, "max_trials": 99}, {"budget": 5}, "Raise the budget"),
    ],
)
def test_resuming_needs_room_under_the_limit_that_was_reached(quiz, api, limit, too_low, enough, words):
    path = f"/work/{run(quiz, **limit).pk}"
    before = api.get(path)
    for limits in ({}, too_low):
        assert words in api.send(f"{path}/resume", 400, **limits)["detail"]
    assert api.get(path) == before
    assert api.send(f"{path}/resume", **enough)["state"] == "running"
