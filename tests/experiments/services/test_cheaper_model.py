"""Is the cheaper model good enough? Verdicts that tell the saving, and sweeps."""

import re
import threading
from dataclasses import replace

import click
import pytest

from experiments.errors import InputError
from experiments.models import ReviewItem, Work
from experiments.planning.surprise import surprise
from experiments.runner.foreground import finish
from experiments.services import control, start, sweeps
from experiments.services.experiments import get_experiment
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome
from experiments.services.pull_request import markdown_summary
from experiments.services.review import decide
from kibitzer_site.commands._work import WorkOptions, see_through
from tests.experiments.views.reading import guard_of, text_of
from tests.mock_model import QUOTA, Said, prompt_of
from tests.quiz import PLAIN, live_spec, make_quiz, run, saying

DEAR, CHEAP, POOR = "openai:gpt-4o", "openai:gpt-4o-mini", "openai:gpt-4-turbo"  # The second costs 94% less.
SIZE = 100
NO_WORSE = {"require": "no-worse"}


def answer(body):
    """The cheap model knows one case fewer, and the poor one only half."""
    number = int(re.search(r"#(\d+)#", prompt_of(body))[1])
    known = {"gpt-4o": 90, "gpt-4o-mini": 89, "gpt-4-turbo": 40}[body["model"]]
    return f"answer-{number}" if number < known and "Guess" not in prompt_of(body) else "no answer"


@pytest.fixture
def shop(transactional_db, mock):
    mock.reply = answer
    return make_quiz(size=SIZE)


def proposed(experiment, model, **details):
    spec = replace(live_spec(experiment), models={"answerer": model})
    iteration = start.propose(experiment, spec, "Spend less.", None, Limits(), **details)
    finish(iteration.work)
    iteration.refresh_from_db()
    return iteration


def swept(experiment, models, prompts=None, **limits):
    rows = sweeps.choices(experiment, models, prompts or {})
    return finish(start.start_sweep(experiment, rows, None, Limits(**limits)))


def test_a_cheaper_model_that_is_no_worse_needs_no_excuse(shop, reviewer, reviewer_client):
    iteration = proposed(shop, CHEAP, policy=NO_WORSE)
    assert re.match(r"94% cheaper; any loss is under [\d.]+ points: fixed 0, broke 1", iteration.measurement.sentence)
    found = outcome(iteration.work)
    assert found["passed"] and found["cost_per_1000"]["after"] == pytest.approx(0.06 * found["cost_per_1000"]["before"])
    assert found["latency"]["before"] > 0 < found["latency"]["after"]
    assert "Kibitzer: no-worse" in markdown_summary(iteration) and "Cost of 1,000" in markdown_summary(iteration)
    for url in ("/", iteration.get_absolute_url()):
        page = text_of(reviewer_client.get(url))
        assert "No worse" in page and "No gain" not in page
    assert "1,000 cases cost $" in page
    through_api = reviewer_client.get(f"/api/iterations/{iteration.pk}").json()
    assert through_api["measurement"]["cost_per_1000"] == found["cost_per_1000"] and through_api["passed"]
    assert iteration.item.priority < ReviewItem._meta.get_field("priority").default
    assert decide(iteration.item, reviewer, approve=True).approved


def test_a_margin_given_in_points_is_refused_and_not_taken_as_no_limit(quiz, reviewer_client):
    with pytest.raises(InputError, match=r"would let any loss pass.*write 0\.05\."):
        start.compare(quiz, live_spec(quiz), saying(quiz, "Guess"), Limits(), require="no-worse", margin=5)
    body = {"reason": "Guess.", "templates": {"user": f"Guess {PLAIN}"}, "require": "no-worse", "margin": 1}
    refusal = reviewer_client.post(f"/api/experiments/{quiz.name}/iterations", body, content_type="application/json")
    assert refusal.status_code == 400 and "write 0.01" in refusal.json()["detail"]
    assert not Work.objects.exists()
    assert start.checked_policy(quiz, None, "no-worse", 0.5)["margin"] == 0.5


def test_a_swap_without_a_reason_is_titled_by_its_model(quiz):
    swap = replace(live_spec(quiz), models={"answerer": CHEAP})
    with_more = replace(saying(quiz, "Think"), models=swap.models)
    titles = [start.propose(quiz, spec, "", None, Limits()).item.title for spec in (swap, with_more)]
    assert titles == [f"Use {CHEAP}", "Change from v1 to v3"]


def test_a_candidate_that_is_dropped_early_has_its_costs(shop):
    measurement = proposed(shop, POOR).measurement
    assert measurement.verdict == "worse" and measurement.report["unmeasured"]
    assert measurement.running_cost.cheaper.endswith("dearer") and "dearer" in measurement.sentence


def test_the_requirement_is_kept_through_reapplying(shop, reviewer):
    shorter = start.propose(shop, saying(shop, "Be brief."), "", None, Limits(), policy=NO_WORSE)
    finish(shorter.work)
    decide(proposed(shop, CHEAP, policy=NO_WORSE).item, reviewer, approve=True)
    assert start.reapply(shorter, reviewer, Limits()).requirement.name == "no-worse"


def test_a_command_says_once_that_its_estimate_was_far_out(shop, monkeypatch, capsys):
    work, told = run(shop, max_trials=10), threading.Event()
    monkeypatch.setattr("kibitzer_site.commands._progress.CHECK_INTERVAL", 0.01)
    monkeypatch.setattr("kibitzer_site.commands._progress.say", lambda text, err: print(text) or told.set())
    monkeypatch.setattr("experiments.runner.foreground.finish", lambda work, **_: told.wait(30) and work)
    with pytest.raises(click.exceptions.Exit):
        see_through(work, WorkOptions(None, None, None, None, False, False, False, False))
    assert capsys.readouterr().out.count("The estimate was too high") == 1


def test_an_estimate_that_is_far_out_is_told_by_the_first_trials(shop, mock):
    assert surprise(run(shop, max_trials=10)).startswith("The estimate was too high")
    assert not surprise(run(shop, max_trials=10))
    mock.reply = lambda body: Said(answer(body), thinking_tokens=1000)
    assert re.match(r"The estimate was too low: the first 10 .* the 90 that", surprise(run(shop, max_trials=10)))


def test_a_sweep_drops_the_beaten_and_its_row_is_proposed_on_fresh_trials(shop):
    work = swept(shop, [DEAR, CHEAP, POOR], {"plain": live_spec(shop), "guess": saying(shop, "Guess.")})
    rows = {(row["model"], row["prompts"]): row for row in outcome(work)["rows"]}
    kept = {key: (row["score"], row["frontier"]) for key, row in rows.items() if not row["dropped"]}
    assert kept == {(DEAR, "plain"): (0.9, True), (CHEAP, "plain"): (0.89, True)}
    assert work.trials_done <= 2 * SIZE + 4 * 48 and not ReviewItem.objects.exists()
    spec, reason = sweeps.change_in_row(work, rows[CHEAP, "plain"]["row"])
    iteration = start.propose(shop, spec, reason, None, Limits(), policy=NO_WORSE)
    finish(iteration.work)
    iteration.refresh_from_db()
    assert iteration.passed and not iteration.measurement.trials.filter(work=work).exists()


def test_a_sweep_goes_on_after_a_limit_and_an_outage(shop, mock):
    work = swept(shop, [DEAR, CHEAP], max_trials=60)
    assert work.pause == Work.Pause.LIMIT and {row.trials for row in sweeps.table(work)} == {24}
    mock.reply = lambda body: QUOTA
    assert finish(control.resume(work, Limits(max_trials=1000))).pause == Work.Pause.OUTAGE
    mock.reply = answer
    work = finish(control.resume(work, Limits()))
    assert [(row.score, row.trials) for row in sweeps.table(work)] == [(0.9, SIZE), (0.89, SIZE)]
    assert work.trials_done == 2 * SIZE


def test_rows_may_differ_on_some_problems_only_but_not_on_none(quiz):
    live = live_spec(quiz)
    scoped = replace(live, guidance={"hard": {"user": "Think twice"}})
    rows = sweeps.choices(quiz, [], {"live": live, "scoped": scoped})
    work = finish(start.start_sweep(quiz, rows, 1, Limits()))
    assert [row.score for row in sweeps.table(work)] == [1.0, 0.5]
    with pytest.raises(InputError, match="is the same as"):
        sweeps.choices(quiz, [], {"a": live, "b": live})
    with pytest.raises(InputError, match="needs a name"):
        sweeps.choices(quiz, [], {"a": live, "": scoped})


def test_a_sweep_from_the_site(quiz, admin_client):
    url, data = "/experiments/quiz/sweeps/new/", {"models": f"{DEAR}\n{CHEAP}", "prompts": [1], "seeds": 1}
    estimated = admin_client.post(url, data | guard_of(admin_client.get(url)))
    assert "40 trials, about $" in text_of(estimated) and not Work.objects.exists()
    admin_client.post(url, data | guard_of(estimated) | {"start": estimated.context["form"].order})
    work = finish(Work.objects.get())
    page = admin_client.get(work.get_absolute_url())
    assert "On the frontier" in text_of(page) and page.context["figure"]
    asked = admin_client.get(f"/work/{work.pk}/rows/2/propose/")
    form = asked.context["form"]
    admin_client.post(asked.request["PATH_INFO"], form.data | guard_of(asked) | {"start": form.order})
    iteration = get_experiment("quiz").iterations.get()
    assert iteration.candidate.spec.models == {"answerer": CHEAP} and iteration.requirement.name == "no-worse"


def test_sweeps_and_comparisons_through_the_api(quiz, token_client):
    def post(path, **body):
        return token_client("admin").post(f"/api{path}", body, content_type="application/json").json()

    thinking = {"templates": {"user": f"{PLAIN} Think twice"}}
    asked = {"prompts": {"plain": {}, "thinking": thinking}, "seeds": 1}
    assert post("/experiments/quiz/estimates/sweep", **asked)["trials"] == 40
    work = finish(Work.objects.get(pk=post("/experiments/quiz/sweeps", **asked)["id"]))
    best, _ = token_client("viewer").get(f"/api/sweeps/{work.pk}").json()["rows"]
    assert (best["prompts"], best["score"]) == ("thinking", 1)
    assert post(f"/sweeps/{work.pk}/rows/{best['row']}/propose", **NO_WORSE)["require"] == "no-worse"
    assert post("/experiments/quiz/estimates/comparison", after=thinking, seeds=1)["trials"] == 40
    compared = post("/experiments/quiz/comparisons", after=thinking, seeds=1)
    assert compared["item"] is None and outcome(finish(Work.objects.get(pk=compared["work_id"])))["verdict"] == "better"


def test_the_rows_of_a_sweep_take_turns_in_no_fixed_order(quiz):
    work = start.start_sweep(quiz, sweeps.choices(quiz, [DEAR, CHEAP, POOR], {}), 1, Limits())
    planned = list(work.trials.order_by("id").values_list("revision", "version"))
    turns = [planned[place : place + 3] for place in range(0, len(planned), 3)]
    assert all(len({revision for revision, _ in turn}) == 1 for turn in turns)
    assert len({turn[0][1] for turn in turns}) == 3


def test_a_row_says_that_its_model_changed_midway(quiz):
    work = finish(start.start_sweep(quiz, sweeps.choices(quiz, [DEAR, CHEAP], {}), 1, Limits()))
    last = work.trials.filter(resolved_models__has_key=CHEAP).latest("id")
    work.trials.filter(pk=last.pk).update(resolved_models={CHEAP: "newer"})
    assert {row.model: row.drift for row in sweeps.table(work)} == {
        DEAR: "",
        CHEAP: f"{CHEAP} changed from gpt-4o-mini to newer midway",
    }


def test_the_form_of_a_sweep_says_what_each_set_of_prompts_is(quiz, admin_client):
    start.propose(quiz, saying(quiz, "Think"), "Ask it to think.", None, Limits())
    prompts = {"think": saying(quiz, "Think"), "guess": saying(quiz, "Guess.")}
    start.start_sweep(quiz, sweeps.choices(quiz, [DEAR, CHEAP], prompts), 1, Limits())
    offered = admin_client.get("/experiments/quiz/sweeps/new/").context["form"].fields["prompts"].choices
    assert [name for _, name in offered] == ["v1 (live)", "v3 (with “Guess.”)", "v2 (Ask it to think)"]
