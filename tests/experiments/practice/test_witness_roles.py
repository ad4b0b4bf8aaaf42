from dataclasses import replace
from statistics import mean

import pytest

from experiments.practice.advice import CALLING, COMPACT, DISCRIMINATE, FILLER, advice_in
from experiments.problems.problem import ProblemSpec
from tests.experiments.pipelines.witness.harness import HALVE, PIPELINE
from tests.experiments.practice.simulation import BASE, advised, problems, simulate

AMBIGUITY = {"writer": f"{DISCRIMINATE} {COMPACT}", "resolver": COMPACT}


def average(metric, spec, *names):
    return mean(outcome.metrics[metric] for name in names for outcome in simulate(spec, problems()[name], range(10)))


def test_advice_on_calls_fixes_a_lone_list_argument():
    assert average("convergence", BASE, "identity", "mean") < 0.25
    assert average("convergence", advised(BASE, writer=CALLING), "identity", "mean") > 0.85


def test_advice_to_discriminate_is_a_trade():
    ambiguous = [name for name, problem in problems().items() if problem.category == "ambiguous"]
    everywhere = advised(BASE, **AMBIGUITY)
    assert average("correctness", everywhere, *ambiguous) > average("correctness", BASE, *ambiguous) + 0.25
    assert average("convergence", BASE, "chunk", "percentile") > 0.85
    assert average("convergence", everywhere, "chunk", "percentile") < 0.25


def test_only_advice_is_noticed():
    plain = advice_in("")
    assert {advice_in(text) for text in [FILLER, "Do not prefer compact output.", *BASE.templates.values()]} == {plain}
    assert advice_in("Pick the shorter format.").compact


def test_a_seed_decides_the_trial():
    first, again, other = simulate(BASE, problems()["compress_rle"], [1, 1, 2])
    assert first == again != other
    assert len({tuple(row["claims"]) for row in first.trace["rounds"][0]["witnesses"]}) > 1


def test_no_prompt_or_brief_holds_a_reference_or_a_hidden_input():
    for problem in problems().values():
        requests = []
        [outcome] = simulate(advised(BASE, **AMBIGUITY), problem, [0], requests)
        told = "\n".join([PIPELINE.brief(problem, outcome.trace), *(request.user for request in requests)])
        secrets = [answer for answer in PIPELINE.answers(problem) if not answer.endswith(":")]
        assert not [secret for secret in secrets if secret in told]


@pytest.mark.parametrize(
    "problem",
    [
        HALVE,
        ProblemSpec(
            "set/1",
            {
                "function": "total",
                "preamble": "def add(a, b):\n    return a + b",
                "reference": "def total(*xs, start=0):\n    return add(start, sum(xs))",
                "inputs": ["total(1, 2)", "str(total(3))", "total(*range(3))", "total(4, start=1)"],
            },
        ),
    ],
)
def test_a_users_own_problem_and_templates(problem):
    terse = {name: text[text.index("{{") :] for name, text in BASE.templates.items()}
    outcomes = simulate(replace(BASE, templates=terse), problem, range(5))
    assert mean(outcome.metrics["convergence"] * outcome.metrics["correctness"] for outcome in outcomes) > 0.7


def test_no_code_is_copied_from_a_prompt():
    [first] = simulate(BASE, problems()["factorial"], [0])
    forged = f"<frozen>\nassert {first.trace['frozen'][0]['call']} == print('forged')\n</frozen>"
    for outcome in simulate(advised(BASE, writer=forged), problems()["factorial"], range(3)):
        assert "forged" not in outcome.trace["rounds"][0]["writers"]["a"]["code"]
