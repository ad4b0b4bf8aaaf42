from dataclasses import replace

import pytest

from experiments import sandbox
from experiments.errors import InputError
from experiments.problems.files import read_problems
from experiments.problems.problem import builtin_path
from tests.experiments.pipelines.witness.harness import HALVE, PIPELINE, version


def edited(**templates):
    return replace(version(), templates=version().templates | templates)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (version(max_rounds=6), "from 1 to 5"),
        (version(max_rounds=True), "whole number"),
        (version(escalation=1), "true or false"),
        (version(speed=1), "no hyperparameter speed"),
        (edited(writer="Write it."), "must hold {{spec}}"),
        (edited(writer="{{spec}} {{reference}}"), "can't fill {{reference}}"),
        (edited(notes="Hello."), "no template notes"),
        (replace(version(), templates={"writer": "{{spec}}"}), "revision is missing"),
        (replace(version(), guidance={"lists": {"writer": "{{inputs}}"}}), "can't fill {{inputs}}"),
    ],
)
def test_a_version_that_cannot_run_is_refused(bad, cause):
    with pytest.raises(InputError, match=cause):
        PIPELINE.check(bad, [HALVE])


def test_without_confinement_only_practice_on_built_in_problems_runs(monkeypatch):
    monkeypatch.setattr(sandbox, "status", lambda: sandbox.Status(False, "no Landlock"))
    built_in = read_problems(builtin_path()).problems
    PIPELINE.check(version("practice"), built_in)
    altered = replace(built_in[0], data={**built_in[0].data, "preamble": "import os"})
    half_real = replace(version(), models={"writer": "practice", "resolver": "openai:x"})
    for spec, problems in [(version(), built_in), (half_real, built_in), (version("practice"), [altered])]:
        with pytest.raises(InputError, match="no Landlock"):
            PIPELINE.check(spec, problems)


def test_answers_cover_code_and_hidden_inputs():
    assert {"return n // by + 0", "def halve(n, by=2):", "halve(1001)"} <= set(PIPELINE.answers(HALVE))


def test_the_brief_of_a_trial_that_crashed_at_once():
    assert PIPELINE.brief(HALVE, {}) == 'def halve(n, by=2):\n    """Halve n."""'
