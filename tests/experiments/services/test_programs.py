"""A function from its experiment file to a verdict."""

import sys
from dataclasses import replace

import pytest

from experiments.models import Work
from experiments.services.experiments import get_experiment
from experiments.services.loading import create_from_file
from tests.quiz import live_spec, measured, run

# The large model is always right, and no prompt makes a difference.
BOT = """
import os
def answer(case, prompts):
    model = %s
    return {"output": "yes" if "large" in model else "no", %s}
"""


@pytest.fixture
def make(transactional_db, tmp_path):
    def make(source, size=12, settings='check = "exact"'):
        (tmp_path / "prompts").mkdir()
        (tmp_path / "prompts/system.md").write_text("Answer.")
        (tmp_path / "bot.py").write_text(source)
        (tmp_path / "cases.csv").write_text("id,n,expected\n" + "".join(f"c{n},{n},yes\n" for n in range(size)))
        (tmp_path / "e.toml").write_text(
            f'pipeline = "python"\nfunction = "bot:answer"\npython = {sys.executable!r}\n'
            f'problems = "cases.csv"\nprompts = "prompts"\n{settings}'
        )
        create_from_file("bot", tmp_path / "e.toml")
        return get_experiment("bot")

    return make


@pytest.mark.parametrize(
    ("place", "reading", "reported"),
    [
        pytest.param("environment", "os.environ['BRAIN']", "", marks=pytest.mark.slow),
        pytest.param(".env", "open('.env').read()", "", marks=pytest.mark.slow),
        ("gateway.txt", "open('gateway.txt').read()", "'model': model"),
    ],
)
def test_a_change_of_model_is_no_gain_for_the_prompt(make, tmp_path, monkeypatch, place, reading, reported):
    def choose(model):
        if place == "environment":
            monkeypatch.setenv("BRAIN", model)
        else:
            (tmp_path / place).write_text(f"BRAIN={model}")

    choose("small")
    experiment = make(BOT % (reading, reported))
    run(experiment, seeds=3)
    choose("large")
    measurement = measured(experiment, replace(live_spec(experiment), templates={"system": "Answer!"})).measurement
    assert (measurement.verdict, measurement.change) == ("no-gain", 0)


@pytest.mark.slow
def test_a_function_that_pays_nobody_is_not_stopped(make):
    work = run(make(BOT % ("'large'", ""), size=210))
    assert (work.state, work.trials_done, work.cost_is_known) == (Work.State.FINISHED, 210, True)


def test_usage_is_priced_by_the_experiments_own_prices(make):
    usage = "'usage': {'model': 'ours', 'input_tokens': 1000, 'output_tokens': 100}"
    settings = 'check = "exact"\n[prices."openai:ours"]\ninput = 1\noutput = 10'
    assert run(make(BOT % ("'large'", usage), settings=settings)).cost == pytest.approx(12 * 0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failing", "state", "crashes"),
    [("next(calls) < 3", "finished", 0), ("case['n'] == '1'", "finished", 1), ("True", "paused", 0)],
    ids=["for a moment", "on one case", "for good"],
)
def test_a_lost_connection_is_retried_and_scored_only_if_it_is_the_cases_own(
    make, monkeypatch, failing, state, crashes
):
    monkeypatch.setattr("experiments.runner.calls.FIRST_BACKOFF", 0.05)
    source = f"""
import itertools
calls = itertools.count()
def answer(case, prompts):
    if {failing}:
        raise ConnectionRefusedError
    return "yes"
"""
    work = run(make(source), concurrency=2)
    assert (work.state, work.trials_crashed) == (state, crashes)


def test_a_metric_of_some_cases_is_averaged_over_those_cases(make):
    source = "def answer(case, prompts): return {'metrics': {'right': 1, 'cited': None if int(case['n']) % 2 else 0.5}}"
    summary = run(make(source, settings="[weights]\nright = 1\ncited = 1")).runs.get().summary
    assert (summary["statuses"], summary["train"]["cited"]) == ({"DONE": 12}, 0.5)
