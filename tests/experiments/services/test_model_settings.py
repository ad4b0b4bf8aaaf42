"""Prices, the flex tier and correcting a model, through the command, the page and the API."""

from pathlib import Path

import pytest

from experiments.models import Work
from experiments.services.experiments import get_experiment
from tests.billing_mock import BillingModel
from tests.kibitzer_site.commands.test_trial_commands import kibitzer
from tests.mock_model import UNKNOWN_MODEL, Said, limit_of
from tests.quiz import PLAIN, PRICED, answer, live_spec, make_quiz, run

TYPO = "openai:gpt-4o-mimi"
MINE = "openai:mine"
PAGE = "/experiments/quiz/models/"


def write_file(model, more=""):
    Path("e.toml").write_text(
        f'pipeline = "prompt"\nmodel = "{model}"\nproblems = "cases.csv"\nprompts = "prompts"\ncheck = "exact"\n{more}'
    )


@pytest.fixture
def folder(transactional_db, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prompts").mkdir()
    Path("prompts/user.md").write_text(PLAIN)
    Path("cases.csv").write_text("id,question,expected\n" + "".join(f"c{n},#{n}#,answer-{n}\n" for n in range(4)))


@pytest.fixture
def mistyped(folder, mock):
    mock.reply = lambda body: UNKNOWN_MODEL if body["model"] in TYPO.split(":") else answer(body)
    write_file(TYPO)
    kibitzer("new own --from e.toml")
    kibitzer("run own --seeds 1", 75)
    assert "mistyped" in Work.objects.get().message


@pytest.mark.parametrize("step", ["", "reload own", f"models own --correct {PRICED}"])
def test_a_mistyped_model_is_corrected(mistyped, step):
    write_file(PRICED)
    if step:
        kibitzer(step)
    kibitzer("run own --seeds 1")
    experiment = get_experiment("own")
    assert (live_spec(experiment).models, experiment.optimizer_model) == ({"answerer": PRICED}, PRICED)
    assert [work.state for work in Work.objects.order_by("id")] == ["cancelled", "finished"]
    assert experiment.activations.latest("id").decision.item.title == f"Correct {TYPO} to {PRICED}"


def test_a_proposal_says_how_to_correct_it_and_measures_nothing(mistyped):
    advice = kibitzer(f"propose own prompts --model {PRICED}", 2)["error"]
    assert Work.objects.count() == 1
    kibitzer(advice.split("`")[1].removeprefix("kibitzer "))
    assert live_spec(get_experiment("own")).models == {"answerer": PRICED}


def test_a_model_that_has_answered_takes_a_comparison(quiz):
    run(quiz)
    assert "has to be compared" in kibitzer("models quiz --correct openai:gpt-4o-mini", 2)["error"]
    assert live_spec(quiz).models == {"answerer": PRICED}


def test_a_price_from_the_command_is_what_a_run_is_billed(transactional_db, mock):
    make_quiz(model=MINE, size=4)
    assert kibitzer("models quiz")["models"][0]["input"] is None
    assert kibitzer(f"models quiz --price {MINE} 1000 1000")["models"][0]["input"] == 1000
    work = run(get_experiment("quiz"), budget=100)
    assert work.cost == pytest.approx(work.tokens / 1000) and work.cost > 0
    assert "from 0 to" in kibitzer(f"models quiz --price {MINE} nan 1", 2)["error"]


def test_a_deployment_shows_the_price_of_the_model_that_answers(transactional_db, mock):
    mock.reply = lambda body: body.update(model="gpt-4o-2024-08-06") or answer(body)
    run(make_quiz(model=MINE, size=2))
    assert kibitzer("models quiz")["models"][0]["input"] == 2.5


def test_prices_and_flex_come_from_the_file(folder, mock):
    write_file(MINE)
    kibitzer("new own --from e.toml")
    assert f'[prices."{MINE}"]' in kibitzer("run own --seeds 1 --budget 5", 2)["error"]
    write_file(MINE, f'flex = true\n[prices."{MINE}"]\ninput = 1000\noutput = 1000\n')
    kibitzer("run own --seeds 1 --budget 5")
    work = Work.objects.get()
    assert work.cost == work.flex_saving == pytest.approx(work.tokens / 2000)
    assert {body["service_tier"] for body in mock.requests} == {"flex"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (f'[prices."{MINE}"]\ninput = 1', "'output' is missing"),
        (f'[prices."{MINE}"]\ninput = -1\noutput = 1', "input price must be from 0"),
        ("[prices.mine]\ninput = 1\noutput = 1", "'mine' doesn't name a model"),
    ],
)
def test_a_bad_price_in_the_file(folder, table, cause):
    write_file(MINE, table)
    assert cause in kibitzer("new own --from e.toml", 2)["error"]


def test_a_run_warms_its_prefix_once_and_shows_what_that_saved(folder, monkeypatch, viewer_client):
    Path("prompts/system.md").write_text("Follow the rules. " * 5000)
    write_file("openai:gpt-6-sol", "flex = true")
    kibitzer("new own --from e.toml")
    with BillingModel(answer, delay=0.05) as vendor:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{vendor.url}/v1")
        outcome = kibitzer("run own --seeds 3")
    assert outcome["cost"] == pytest.approx(vendor.bill) and vendor.bill < vendor.undiscounted / 10
    assert outcome["cache_saving"] + outcome["flex_saving"] == pytest.approx(vendor.undiscounted - vendor.bill)
    page = viewer_client.get("/experiments/own/spending/").text
    assert f"${outcome['cache_saving']:.2f}" in page and f"${outcome['flex_saving']:.2f}" in page


def test_a_thinker_gets_room_and_a_chosen_limit_says_cut_off(folder, mock):
    mock.reply = lambda body: Said(answer(body), thinking_tokens=9000)
    for name, more in (("roomy", ""), ("tight", "[hyperparameters]\nmax_tokens = 20")):
        write_file("openai:my-deployment", more)
        kibitzer(f"new {name} --from e.toml")
    roomy, tight = (kibitzer(f"run {name} --seeds 1 --concurrency 1") for name in ("roomy", "tight"))
    assert (roomy["statuses"], roomy["cut_off"]) == ({"PASSED": 4}, 0)
    assert [limit_of(body) for body in mock.requests] == [4096, *[32_000] * 4, *[20] * 4]
    assert (tight["statuses"], tight["cut_off"]) == ({"FAILED": 4}, 4)


def test_the_page(db, admin_client, reviewer_client):
    make_quiz(model=MINE, size=4)
    assert "unknown" in reviewer_client.get(PAGE).text
    given = {"model": MINE, "input": "0.5", "output": "1.5"}
    assert reviewer_client.post(PAGE, given).status_code == 403
    assert "must be from 0" in admin_client.post(PAGE, given | {"input": "-1"}).text
    assert "$1.5" in admin_client.post(PAGE, given, follow=True).text
    admin_client.post(f"{PAGE}change/", {"flex": "on"})
    experiment = get_experiment("quiz")
    assert (experiment.prices, experiment.flex) == ({MINE: {"input": 0.5, "output": 1.5}}, True)

    admin_client.post(f"{PAGE}change/", {"forget": MINE})
    for _ in range(2):
        admin_client.post(f"{PAGE}change/", {"mistyped": MINE, "model": PRICED})
    experiment = get_experiment("quiz")
    assert (experiment.prices, experiment.flex, experiment.live.number) == ({}, True, 2)


def test_the_api(db, token_client):
    make_quiz(model=MINE, size=4)
    client, path = token_client("admin"), "/api/experiments/quiz/models"
    prices = {MINE: {"input": 0.5, "output": 1.5, "cached_input": 0.1}}
    client.patch(path, {"prices": prices}, "application/json")
    changed = client.patch(path, {"flex": True}, "application/json").json()
    assert (changed["prices"], changed["flex"], changed["models"][0]["output"]) == (prices, True, 1.5)
    assert "doesn't name a model" in client.patch(path, {"prices": {"mine": prices[MINE]}}, "application/json").text

    assert client.post(f"{path}/correct", {"mistyped": MINE, "model": PRICED}, "application/json").status_code == 200
    assert client.get(path).json()["models"][0].items() >= {"model": PRICED, "input": 2.5, "output": 10}.items()
