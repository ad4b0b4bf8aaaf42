import pytest

from experiments.models import Experiment, Work

GUIDED = {"reason": "Help the easy ones.", "guidance": {"easy": {"user": "Take care."}}}


def test_making_an_experiment(idle_quiz, api):
    body = {"name": "mine", "pipeline": "prompt", "problem_set": "quiz", "settings": {"check": "exact"}}
    assert "riddle" in api.send("/experiments", 400, **body, templates={"user": "{{riddle}}"})["detail"]
    made = api.send("/experiments", 201, **body, templates={"user": "{{question}}"})
    assert (made["live_version"], made["simulated"]) == (1, True)
    assert made["url"].startswith("http://127.0.0.1") and made["url"].endswith("/experiments/mine/")
    assert api.get("/experiments/mine/versions/1")["templates"] == {"user": "{{question}}"}
    api.send("/experiments", 409, **body, templates={"user": "{{question}}"})


@pytest.mark.parametrize("body", [{"pipeline": "command"}, {"command": ["sh"]}, {"settings": {"command": ["sh"]}}])
def test_a_command_cannot_be_registered(api, body):
    api.send("/experiments", 422, name="mine", **body)
    assert not Experiment.objects.exists()


def test_changing_the_scoring(idle_quiz, api):
    changed = api.send("/experiments/quiz/scoring", method="put", weights={"correctness": 3}, tolerated_breaks=1)
    assert (changed["weights"]["correctness"]["weight"], changed["tolerated_breaks"]) == (3, 1)


def test_a_mistyped_limit_starts_nothing(idle_quiz, api):
    api.send("/experiments/quiz/runs", 422, budjet=1)
    api.send("/experiments/quiz/runs", 400, budget=-1)
    assert not Work.objects.exists()


def test_only_an_admin_raises_the_limits_of_a_proposal(idle_quiz, api, reviewer_api):
    reviewer_api.send("/experiments/quiz/iterations", 403, **GUIDED, budget=500)
    assert not Work.objects.exists()
    reviewer_api.send("/experiments/quiz/iterations", 202, **GUIDED, budget=2)
    api.send("/experiments/quiz/iterations", 202, **GUIDED, budget=500)
    assert [work["budget"] for work in api.get("/work")["items"]] == [500, 2]
    assert api.get("/experiments/quiz/versions/2")["templates"] == api.get("/experiments/quiz/live")["templates"]


def test_pausing_and_cancelling_a_campaign(idle_quiz, api):
    work = f"/work/{api.send('/experiments/quiz/campaigns', 202, steps=2)['id']}"
    assert api.send(f"{work}/pause")["pause"] == "person"
    assert api.send(f"{work}/cancel")["state"] == "cancelled"


@pytest.mark.parametrize("body", ['{"seeds": NaN}', '{"seeds": "\\ud800"}', "[" * 100_000, "[]", b"\xff"], ids=range(5))
def test_a_malformed_body_is_refused(idle_quiz, api, body):
    assert api.client.post("/api/experiments/quiz/runs", body, "application/json").status_code in (400, 422)
    assert not Work.objects.exists()


@pytest.mark.parametrize("name", ["../README", "/tmp/notes", "a/b", ".hidden", "", "two\nlines", "x" * 300])
def test_a_template_is_named_as_a_file_in_its_folder(idle_quiz, token_client, name):
    client = token_client("admin")
    for path, body in [
        ("/api/experiments", {"name": "new", "templates": {name: "Text"}}),
        ("/api/experiments/quiz/iterations", {"reason": "Why", "templates": {name: "Text"}}),
        ("/api/experiments/quiz/iterations", {"reason": "Why", "guidance": {"lists": {name: "Text"}}}),
    ]:
        response = client.post(path, body, "application/json")
        assert (response.status_code, "no slash" in response.text) == (400, True)
