"""A small prompt experiment on a mock model, for tests of everything above the pipelines.

Question N has the answer N. Under the prompt PLAIN the model knows the first half; words in a prompt change that.
"""

import re
from dataclasses import replace

import pytest

from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.experiments import create_experiment, get_experiment
from experiments.services.limits import Limits
from experiments.services.problems import import_problems
from tests.mock_model import MockModel, prompt_of

SIZE = 20
PLAIN = "Question: {{question}}"
PRICED = "openai:gpt-4o"


def case(number, **changes):
    split = "held-out" if number % 5 == 0 else "train"
    data = {"question": f"riddle #{number}#", "expected": f"answer-{number}"}
    return replace(ProblemSpec(f"case-{number}", data, "hard" if number >= SIZE // 2 else "easy", split), **changes)


def answer(body):
    prompt = prompt_of(body)
    number = int(re.search(r"#(\d+)#", prompt)[1])
    known = SIZE if "Think twice" in prompt else SIZE * 3 // 4 if "Think" in prompt else SIZE // 2
    return f"answer-{number}" if number < known and "Guess" not in prompt else "no idea"


def make_quiz(name="quiz", model=PRICED, size=SIZE):
    cases = import_problems(name, ProblemFile("cases", [case(number) for number in range(size)])).problem_set
    settings, templates = {"check": "exact"}, {"user": PLAIN}
    return create_experiment(
        name, kind="prompt", problem_set=cases, model=model, settings=settings, templates=templates
    )


def live_spec(experiment):
    return get_experiment(experiment.name).live_version.spec


def saying(experiment, advice):
    return replace(live_spec(experiment), templates={"user": f"{PLAIN}\n{advice}"})


def run(experiment, seeds=1, **limits):
    return finish(start.start_run(experiment, seeds, Limits(**limits)))


def measured(experiment, spec, **limits):
    iteration = start.propose(experiment, spec, "A reason.", None, Limits(**limits))
    finish(iteration.work)
    iteration.refresh_from_db()
    return iteration


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setattr("experiments.runner.calls.FIRST_BACKOFF", 0.002)
    with MockModel(answer) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def quiz(transactional_db, mock):
    return make_quiz()
