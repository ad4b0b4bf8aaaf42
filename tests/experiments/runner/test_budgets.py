import asyncio
import random
import sys
from functools import partial

import pytest

from experiments.errors import InputError
from experiments.models import Experiment, Lease, Trial, Work
from experiments.pipelines.base import Outcome
from experiments.providers.prices import LIST_PRICES
from experiments.runner.calls import Calls
from experiments.runner.exchange import Exchange
from experiments.runner.foreground import finish
from experiments.runner.limits import calls_at_once
from experiments.runner.meter import Meter
from experiments.services import start
from experiments.services.control import resume
from experiments.services.experiments import change_scoring, create_experiment, get_experiment
from experiments.services.limits import Limits
from experiments.services.loading import create_from_file
from experiments.services.outcomes import outcome
from tests.experiments.runner.billing import Biller
from tests.mock_model import SERVER_ERROR, throttled
from tests.quiz import PLAIN, SIZE, answer, make_quiz, run


class Killed(Exception):
    pass


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))])
def test_under_random_faults_the_bill_never_passes_the_budget(quiz, mock, monkeypatch, seed):
    chance, commit = random.Random(seed), Exchange.make
    mock.reply = biller = Biller(seed, fault_rate=chance.choice([0.1, 0.3, 0.6]))

    def commit_or_die(*args):
        if chance.random() < 0.04 and biller.bill:  # An earlier kill could use up the budget with nothing sent.
            raise Killed
        return commit(*args)

    monkeypatch.setattr(Exchange, "make", commit_or_die)
    work = start.start_run(quiz, 10, Limits(budget=chance.uniform(0.3, 1.5), concurrency=chance.choice([1, 4, 16])))
    while work.pause != "limit":
        try:
            work = finish(resume(work, Limits()))
        except Killed:
            work.refresh_from_db()
        assert work.cost - 1e-9 <= biller.bill <= work.cost + work.uncertain_cost + 1e-9 <= work.budget + 2e-9
    assert biller.bill > 0 and not Lease.objects.exists()


def test_only_a_failure_that_may_have_been_billed_is_uncertain(quiz, mock):
    faults = [throttled(0)]
    mock.reply = lambda body: faults.pop() if faults else answer(body)
    assert outcome(run(quiz))["uncertain_cost"] == 0
    faults.append(SERVER_ERROR)
    result = outcome(run(quiz))
    assert result["uncertain_cost"] == pytest.approx(4096 * 10 / 1e6, rel=0.01) and result["cost"] < 0.001


def test_a_budget_for_a_model_without_a_price_is_refused_before_any_call(transactional_db, mock):
    quiz = make_quiz(model="openai:homemade")
    with pytest.raises(InputError, match=r"can't be kept.*\[prices.\"openai:homemade\"\]"):
        run(quiz, budget=1)
    assert mock.count == 0 and not Trial.objects.exists()
    assert run(quiz, budget=1, max_tokens=100_000).state == "finished"

    Experiment.objects.update(prices={"openai:homemade": {"input": 1, "output": 2}})
    assert 0 < run(get_experiment("quiz"), budget=1).cost < 0.001


def test_a_deployment_keeps_the_budget_of_the_model_behind_it(transactional_db, mock, monkeypatch):
    def as_gpt_4o(body):
        body["model"] = "gpt-4o"
        return "word" * 4000

    mock.reply, quiz = as_gpt_4o, make_quiz(model="openai:our-deployment")
    work = start.start_run(quiz, 1, Limits())
    work.budget = 0.1  # As if it were the default, under which a name without a price may start.
    work.save()
    assert (finish(work).pause, mock.count) == ("limit", 2) and work.cost <= 0.1

    known = run(quiz, budget=0.3)
    assert known.pause == "limit" and 0.2 < known.cost <= 0.3


def paying_program(folder, body, cases=40):
    """It writes what it pays to bill.log. `body` may set `cost` before it pays, and fail after."""
    (folder / "prompts").mkdir()
    (folder / "prompts" / "main.md").write_text("Go.")
    (folder / "cases.csv").write_text("id\n" + "\n".join(map(str, range(cases))))
    before, _, after = body.partition("PAY")
    (folder / "agent.py").write_text(
        f"import json, sys\nn = int(json.load(sys.stdin)['problem']['id'])\ncost = 0.5\n{before}\n"
        f"print(cost, file=open('bill.log', 'a'))\n{after}\n"
        "print(json.dumps({'metrics': {'correctness': 1}, 'cost': cost}))"
    )
    (folder / "e.toml").write_text(
        f'pipeline = "command"\ncommand = [{sys.executable!r}, "-S", "agent.py"]\n'
        'problems = "cases.csv"\nprompts = "prompts"\n'
    )
    create_from_file("agent", folder / "e.toml")
    return get_experiment("agent")


def bill(folder):
    return sum(map(float, (folder / "bill.log").read_text().split()))


def test_a_program_that_pays_and_crashes_in_silence_is_charged_its_dearest_trial(transactional_db, tmp_path):
    work = run(paying_program(tmp_path, "PAY\nif n: sys.exit(1)"), budget=2)
    assert (work.pause, work.cost, work.uncertain_cost, bill(tmp_path)) == ("limit", 0.5, 1.5, 2)


@pytest.mark.parametrize("cheap", [0, 0.001])
def test_a_cheap_first_case_lets_only_one_dear_trial_overshoot(transactional_db, tmp_path, cheap):
    work = run(paying_program(tmp_path, f"cost = 2 if n else {cheap}\nPAY"), budget=1, concurrency=16)
    assert work.pause == "limit" and bill(tmp_path) == work.cost == 2 + cheap


@pytest.mark.slow
def test_cheap_cases_at_the_top_of_a_file_do_not_widen_the_concurrency(transactional_db, tmp_path):
    work = run(paying_program(tmp_path, "cost = 2 if n >= 6 else 0\nPAY"), budget=1, concurrency=16)
    assert work.pause == "limit" and bill(tmp_path) <= 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "cases"),
    [
        ("cost = 2 if n >= 196 else 0.001", 200),
        ("import time; cost = 2 if n % 40 == 39 else 0.001; time.sleep(cost)", 80),
    ],
    ids=["a few at the end", "rare and slow"],
)
def test_dear_trials_that_come_late_overshoot_by_one(transactional_db, tmp_path, body, cases):
    work = run(paying_program(tmp_path, f"{body}\nPAY", cases), budget=1, concurrency=16)
    assert work.pause == "limit" and 2 < bill(tmp_path) < 3


def test_a_program_runs_wide_only_where_the_budget_or_its_record_covers_a_surprise():
    def slots(budget, seen, earlier=0.0):
        work = Work(budget=budget, concurrency=16, dearest_trial=0.001, costs_seen=seen)
        return calls_at_once(work, runs_users_program=True, dearest_earlier=earlier)

    assert [slots(1, 19), slots(1, 45), slots(1, 300), slots(10, 45), slots(100, 45)] == [1, 3, 16, 4, 16]
    assert slots(10, 300, earlier=2) == 2


@pytest.mark.parametrize(("may_be_paid", "order"), [(True, ["slow", "next"]), (False, ["next", "slow"])])
def test_no_paid_run_starts_while_one_outlasts_all_before_it(may_be_paid, order):
    async def ends():
        meter, ended = Meter(), []
        calls = Calls(meter, LIST_PRICES, None)
        meter.slots, calls.program_may_be_paid = 2, may_be_paid

        async def attempt(name, turns):
            for _ in range(turns):
                await asyncio.sleep(0)
            ended.append(name)
            return Outcome("DONE", {}, {})

        await asyncio.gather(*(calls.run_program("", partial(attempt, *run)) for run in [("slow", 50), ("next", 0)]))
        return ended

    assert asyncio.run(ends()) == order


def test_what_a_program_paid_before_an_outage_counts_across_resumes(transactional_db, tmp_path):
    work = run(paying_program(tmp_path, "PAY\nprint(json.dumps({'cost': cost})); sys.exit(75)"), budget=1)
    for _ in range(3):
        work = finish(resume(work, Limits()))
    assert work.pause == "limit" and bill(tmp_path) == work.cost == 1


def test_a_budget_for_a_program_that_reports_no_cost_stops_at_the_first_trial(transactional_db, tmp_path):
    silent = "PAY\nprint(json.dumps({'metrics': {'correctness': 1}})); sys.exit()"
    work = run(paying_program(tmp_path, silent, cases=3), budget=5)
    assert (work.pause, work.trials_done) == ("limit", 1) and "reports no cost" in work.message
    assert finish(resume(work, Limits(max_trials=3))).state == "finished"


def test_a_trial_records_its_cost_and_latency_without_the_waits(quiz, mock):
    faults = [throttled(0.3)]
    mock.reply, mock.delay = lambda body: faults.pop() if faults else answer(body), 0.01
    for trial in run(quiz, concurrency=4).trials.all():
        reply = trial.replies.get()
        assert (trial.metrics["cost"], trial.metrics["latency"]) == (reply.cost, reply.seconds)
        assert reply.cost > 0 and reply.seconds >= 0.01


def test_cost_and_latency_can_be_weighted_in_any_experiment(quiz, mock, tmp_path):
    change_scoring(quiz, {"cost": -1000, "latency": 0}, 0)
    train = outcome(run(quiz))["train"]
    assert train["cost"] > 0 and train["score"] == pytest.approx(train["correctness"] - 1000 * train["cost"])

    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "user.md").write_text(PLAIN)
    (tmp_path / "cases.csv").write_text("question,expected\n#1#,answer-1\n")
    (tmp_path / "e.toml").write_text(
        'pipeline = "prompt"\nmodel = "openai:homemade"\nproblems = "cases.csv"\nprompts = "prompts"\n'
        'check = "exact"\nweights = {latency = -0.1, cost = -1}\n'
    )
    create_from_file("unpriced", tmp_path / "e.toml")
    assert get_experiment("unpriced").metrics["latency"].high == 60
    with pytest.raises(InputError, match="`cost` can't be weighted"):
        run(get_experiment("unpriced"))


def test_one_call_warms_a_long_prefix_before_the_rest_start(quiz, mock):
    templates = {"system": "A long house rule. " * 600, "user": PLAIN}
    cached = create_experiment(
        "cached",
        kind="prompt",
        problem_set=quiz.problem_set,
        model="anthropic:claude-sonnet-4-5",
        settings={"check": "exact"},
        templates=templates,
    )
    beside = []
    mock.reply, mock.delay = lambda body: beside.append(mock.in_flight) or answer(body), 0.1
    assert run(cached).trials_done == SIZE
    assert beside[:2] == [1, 1] and max(beside) > 1
