"""Tools and options, from the experiment's files to the wire, the pages and the API."""

import json

import pytest

from experiments.models import Iteration, Trial
from experiments.runner.foreground import finish
from experiments.services.experiments import get_experiment
from experiments.services.loading import create_from_file
from tests.experiments.views.reading import button_value, initial_data, text_of
from tests.mock_model import Said
from tests.quiz import run

TOOL = {"name": "refund", "description": "Pays.", "parameters": {"type": "object"}}
HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "<b>Yes?</b>"}]
EDIT = "/experiments/shop/versions/1/edit/"


@pytest.fixture
def shop(transactional_db, mock, tmp_path):
    def reply(body):
        is_clear = "Pays back" in json.dumps(body["tools"])
        return Said(calls=[("refund", {"order": int(body["messages"][-1]["content"]) if is_clear else 0})])

    mock.reply = reply
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/tools.json").write_text(json.dumps([TOOL]))
    cases = (
        {
            "messages": [*HISTORY, {"role": "user", "content": str(order)}],
            "expected": {"name": "refund", "arguments": {"order": order}},
        }
        for order in range(1, 13)
    )
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (tmp_path / "e.toml").write_text(
        'pipeline = "prompt"\nmodel = "openai:gpt-4o"\nproblems = "cases.jsonl"\nprompts = "prompts"\n'
        'check = "tool-call"\n[request]\nseed = 7'
    )
    create_from_file("shop", tmp_path / "e.toml")
    return get_experiment("shop")


def test_the_request_is_sent_whole_and_the_call_is_on_the_trials_page(shop, mock, viewer_client):
    run(shop)
    sent = mock.requests[0]
    assert (sent["messages"][:2], sent["tools"], sent["seed"]) == (HISTORY, [{"type": "function", "function": TOOL}], 7)
    page = viewer_client.get(Trial.objects.first().get_absolute_url())
    assert "&lt;b&gt;Yes?" in page.text and "refund({&quot;order&quot;: 0})" in page.text


def test_a_tool_is_edited_on_the_site_gated_approved_and_served(shop, reviewer_client, token_client):
    reworded = TOOL | {"description": "Pays back an order."}
    form = initial_data(reviewer_client.get(EDIT)) | {"reason": "Clearer."}
    assert "The tools: this is not valid JSON" in text_of(reviewer_client.post(EDIT, form | {"json-tools": "[{"}))
    form["json-tools"] = json.dumps([reworded])
    reviewer_client.post(EDIT, form | {"start": button_value(reviewer_client.post(EDIT, form), "start")})
    finish(Iteration.objects.get().work)
    iteration, api = Iteration.objects.get(), token_client("reviewer")
    assert iteration.measurement.verdict == "better"
    assert "back an order" in text_of(reviewer_client.get(iteration.get_absolute_url()))
    assert api.post(f"/api/iterations/{iteration.pk}/approve-stack", {}, "application/json").status_code == 200
    for address in ("live", "versions/2"):
        served = api.get(f"/api/experiments/shop/{address}").json()
        assert (served["tools"], served["request"]) == ([reworded], {"seed": 7})


def test_the_api_changes_one_part_and_keeps_the_other(shop, token_client):
    def propose(**parts):
        body = {"reason": "To try.", **parts}
        return token_client("reviewer").post("/api/experiments/shop/iterations", body, "application/json")

    assert "Nothing differs" in propose(tools=[{"type": "function", "function": TOOL}]).text
    assert "'stream'" in propose(request={"stream": True}).text
    assert propose(request={}).status_code == 202
    candidate = Iteration.objects.get().candidate.spec
    assert (json.loads(candidate.tools), candidate.request) == ([TOOL], "")
