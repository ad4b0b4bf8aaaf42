"""Estimates, against the bill of a mock that keeps its own prices."""

from dataclasses import replace

import pytest

from experiments.planning.pricing import Quote, quote_trial
from experiments.planning.roster import roster
from experiments.problems.problem import ProblemFile
from experiments.runner.foreground import finish
from experiments.services import control, estimate, start
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.problems import import_problems
from tests.billing_mock import BillingModel
from tests.mock_model import Said, prompt_of
from tests.quiz import PLAIN, answer, case, live_spec, run, saying

DEAR, CHEAP = "anthropic:claude-sonnet-4-6", "anthropic:claude-haiku-4-5"
PADDING = "Mind the rules. " * 1250  # 20 kB
SHORT = {"check": "exact", "hyperparameters": {"max_tokens": 16}}  # Bounds the replies before any has been seen.


def reply(body):
    return "It agrees with what is expected. GRADE: PASS" if "Rubric:" in prompt_of(body) else answer(body)


@pytest.fixture
def shop(transactional_db, monkeypatch):
    with BillingModel(reply) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def make(size=20, question=lambda number: "", settings=None, name="e", **templates):
    cases = [case(number) for number in range(size)]
    cases = [replace(c, data=c.data | {"question": c.data["question"] + question(n)}) for n, c in enumerate(cases)]
    problems = import_problems(name, ProblemFile("cases", cases)).problem_set
    settings, templates = settings or {"check": "exact"}, {"user": PLAIN} | templates
    return create_experiment(
        name, kind="prompt", problem_set=problems, model=DEAR, settings=settings, templates=templates
    )


def billed(shop, work):
    before = shop.bill
    finish(work)
    return pytest.approx(shop.bill - before, rel=0.25)


def test_a_candidate_with_a_much_longer_prompt(shop):
    experiment = make()
    run(experiment, seeds=2)
    longer = saying(experiment, f"Think twice. {PADDING}")
    found = estimate.estimate_verdict(experiment, longer)
    assert found.cost == billed(shop, start.propose(experiment, longer, "", None, Limits()).work)
    assert found.measured


def test_long_cases_before_any_trial(shop):
    experiment = make(question=lambda number: PADDING * (number % 4), settings=SHORT)
    found = estimate.estimate_run(experiment, 1)
    assert found.cost == billed(shop, start.start_run(experiment, 1, Limits()))
    assert not found.measured and "guess that the answerer's replies are 16 tokens" in found.sentence


def test_a_crash_does_not_make_the_rest_free(shop):
    experiment = make(question=lambda number: PADDING, settings=SHORT)
    work = run(experiment, max_trials=1)
    work.trials.done().update(status="RUNTIME_ERROR", cost=0, tokens=0, metrics={}, resolved_models={})
    control.cancel(work)
    found = estimate.estimate_run(experiment, 1)
    assert found.cost == billed(shop, start.start_run(experiment, 1, Limits())) and not found.measured


def test_each_side_of_a_swap_has_its_own_price(shop):
    experiment = make(question=lambda number: PADDING, settings=SHORT)
    live = live_spec(experiment)
    cheap = replace(live, models={"answerer": CHEAP})
    found = estimate.estimate_verdict(experiment, cheap, policy={"seeds": 1})
    assert found.cost == billed(shop, start.compare(experiment, live, cheap, Limits(), seeds=1).work)


def test_a_judge_and_hidden_thought_are_counted(shop):
    shop.reply = lambda body: Said(reply(body), thinking_tokens=0 if "Rubric:" in prompt_of(body) else 900)
    experiment = make(6, lambda number: PADDING[:4000], {"check": "judge", "judge": CHEAP})
    run(experiment)
    found, before = estimate.estimate_run(experiment, 2), shop.bill
    run(experiment, seeds=2)
    assert found.cost == pytest.approx(shop.bill - before, rel=0.02) and not found.guesses


def test_caching_is_counted_on_once_it_has_been_seen(shop):
    experiment = make(system=PADDING)
    first = estimate.estimate_run(experiment, 1)
    run(experiment)
    assert first.least_cost < first.cost / 2 and "if the provider gives the discounts" in first.sentence
    longer = replace(live_spec(experiment), templates={"user": PLAIN, "system": PADDING * 2})
    found = estimate.estimate_verdict(experiment, longer, policy={"seeds": 1})
    assert found.cost == billed(shop, start.compare(experiment, live_spec(experiment), longer, Limits(), 1).work)


def test_the_optimizer_is_priced_with_the_prompt_that_it_reads(shop):
    short, long = make(), make(name="long", system=PADDING)
    added = estimate.quote_step(long, DEAR, 16).cost - estimate.quote_step(short, DEAR, 16).cost
    assert added == pytest.approx(5000 * 3 / 1e6, rel=0.01)


def test_the_witness_protocol_with_a_longer_template(shop):
    shop.reply = lambda body: "I would rather not."
    experiment = create_experiment("protocol", model=DEAR)
    assert "a trial makes 3.5 calls" in estimate.estimate_run(experiment, 1).guesses
    control.cancel(run(experiment, max_trials=3))
    live = live_spec(experiment)
    longer = replace(live, templates=live.templates | {"writer": live.templates["writer"] + PADDING})
    quote = quote_trial(experiment, longer, roster(experiment, experiment.problem_set.edition))
    work = finish(start.compare(experiment, live, longer, Limits(max_trials=4), 1).work)
    costs = work.trials.done().exclude(version=experiment.live_version).values_list("cost", flat=True)
    assert quote.cost == pytest.approx(sum(costs) / len(costs), rel=0.25)


def test_an_unknown_price_is_named_with_the_way_to_give_one(shop):
    experiment = make()
    unlisted = replace(live_spec(experiment), models={"answerer": "openai:unlisted"})
    found = estimate.estimate_verdict(experiment, unlisted)
    assert found.cost is None and "--price openai:unlisted" in found.sentence


def test_a_verdict_on_stored_trials_is_not_called_free(shop):
    experiment = make()
    found = estimate.Estimate.of(experiment, Quote(), 0, 450, None)
    assert "free" not in found.sentence and "up to 450" in found.sentence
    assert estimate.Estimate.of(experiment, Quote(), 0, 0, None).sentence == "0 trials, free."


def test_no_gain_is_forecast_where_none_is_asked_for(shop):
    experiment = make()
    assert "smallest gain" in estimate.estimate_verdict(experiment).sentence
    assert "smallest gain" not in estimate.estimate_verdict(experiment, policy={"require": "no-worse"}).sentence


def test_measuring_again_pays_only_for_what_is_missing(shop):
    experiment = make(120)
    shop.reply = lambda body: (
        answer(body) if "Think" not in prompt_of(body) else f"answer-{prompt_of(body).split('#')[1]}"
    )
    iteration = start.propose(experiment, saying(experiment, "Think"), "", None, Limits(max_trials=40))
    control.cancel(finish(iteration.work))
    found = estimate.estimate_verdict(experiment, iteration.candidate.spec, completing=iteration)
    work = finish(start.measure_again(iteration, Limits()))
    iteration.refresh_from_db()
    assert iteration.measurement.verdict == "better"
    assert set(iteration.work.trials.done()) <= set(iteration.measurement.trials.all())
    assert found.trials == pytest.approx(work.trials_done, rel=0.25)
