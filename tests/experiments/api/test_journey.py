import csv
import io
import json
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from experiments.models import Work
from experiments.runner.foreground import finish
from tests.quiz import PLAIN, SIZE, mock, quiz  # noqa: F401


def propose(api, advice):
    started = api.send("/experiments/quiz/iterations", 202, reason=advice, templates={"user": f"{PLAIN}\n{advice}"})
    assert started["measurement"] is None
    finish(Work.objects.get(pk=started["work_id"]))
    return api.get(f"/iterations/{started['id']}")


def test_a_run_from_start_to_export(quiz, api):  # noqa: F811
    assert api.get("/experiments/quiz/estimates/run?seeds=2")["trials"] == 2 * SIZE
    run = api.send("/experiments/quiz/runs", 202, seeds=2, max_trials=5)
    work = f"/work/{run['work_id']}"
    finish(Work.objects.get())
    assert (api.get(work)["state"], api.get(f"{work}/remaining")["trials"]) == ("paused", 2 * SIZE - 5)
    assert api.get(f"/runs/{run['id']}")["summary"] is None
    assert api.get("/trials?state=pending")["items"][0]["status"] == ""

    api.send(f"{work}/resume", max_trials=100)
    finish(Work.objects.get())
    assert api.get(f"/runs/{run['id']}")["summary"]["statuses"] == {"PASSED": SIZE, "FAILED": SIZE}
    api.send(f"{work}/cancel", 409)

    failed = api.get(f"/trials?run={run['id']}&status=FAILED&limit=3&offset=1")
    assert (failed["count"], len(failed["items"])) == (SIZE, 3)
    trial = f"/trials/{failed['items'][0]['id']}"
    assert api.get(trial)["trace"]["answer"] == api.get(f"{trial}/replies")["items"][0]["text"] == "no idea"
    rows = csv.DictReader(io.StringIO(api.client.get("/api/trials.csv?experiment=quiz").getvalue().decode()))
    assert len(list(rows)) == 2 * SIZE
    lines = api.client.get("/api/trials.jsonl?problem=case-1").getvalue().splitlines()
    assert [json.loads(line)["trace"]["answer"] for line in lines] == ["answer-1"] * 2
    api.get("/trials.csv?experiment=mistyped", 404)


def test_a_change_from_proposal_to_rollback(quiz, api, reviewer_api):  # noqa: F811
    good, bad = propose(reviewer_api, "Think twice."), propose(reviewer_api, "Guess.")
    assert [item["iteration_id"] for item in api.get("/queue")["items"]] == [good["id"], bad["id"]]
    assert good["measurement"]["verdict"] == "better"
    assert api.get(f"/iterations/{good['id']}/problems")["items"][0]["score"]["change"] > 0
    assert "+Think twice." in api.client.get(f"/api/iterations/{good['id']}/patch").text
    assert "better" in api.client.get(f"/api/iterations/{good['id']}/summary").text.lower()
    good_item, bad_item = (f"/queue/{iteration['item']['id']}" for iteration in (good, bad))
    assert "needs a reason" in reviewer_api.send(f"{bad_item}/approve", 400)["detail"]

    etag = api.client.get("/api/experiments/quiz/live")["ETag"]
    assert api.client.get("/api/experiments/quiz/live", headers={"If-None-Match": etag}).status_code == 304
    reviewer_api.send(f"{good_item}/comments", 201, text="Clear gain.")
    assert reviewer_api.send(f"{good_item}/approve")["by"] == "admin"
    reviewer_api.send(f"{good_item}/reject", 409)
    live = api.client.get("/api/experiments/quiz/live", headers={"If-None-Match": etag}).json()
    assert live["templates"]["user"].endswith("Think twice.")
    assert api.get(bad_item)["state"] == "stale"
    reviewer_api.send("/experiments/quiz/iterations", 409, reason="Late.", parent=1, templates={"user": PLAIN})

    reviewer_api.send("/experiments/quiz/rollback", version=1, reason="Too slow.")
    assert [entry["version"] for entry in api.get("/experiments/quiz/history")["items"]] == [1, 2, 1]
    assert_lists_take_constant_queries(api, good)


def assert_lists_take_constant_queries(api, iteration):
    ids = {"name": "quiz", "iteration_id": iteration["id"], "item_id": iteration["item"]["id"]}
    ids |= {"work_id": iteration["work_id"], "trial_id": api.get("/trials")["items"][0]["id"]}
    ids |= {"problem_id": api.get("/problems")["items"][0]["id"]}
    paths = [
        path.removeprefix("/api").format(**ids)
        for path, operations in api.get("/openapi.json")["paths"].items()
        if re.match("experiments_api_.*_list_", operations.get("get", {}).get("operationId", ""))
    ]
    assert len(paths) > 12
    for path in paths:
        counts = set()
        for limit in (1, 1000):
            with CaptureQueriesContext(connection) as queries:
                api.get(f"{path}?limit={limit}")
            counts.add(len(queries))
        assert len(counts) == 1, path
