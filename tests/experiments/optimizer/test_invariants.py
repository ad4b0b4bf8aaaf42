from dataclasses import replace

import pytest

from experiments.optimizer.invariants import edit_violations, violations
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import build_pipeline
from experiments.problems.problem import ProblemSpec
from tests.experiments.optimizer.benchmark import PARENT, PIPELINE, PROBLEMS, case, edited


def found(candidate, parent=PARENT, problems=PROBLEMS, tried=()):
    return " ".join(violations(PIPELINE, parent, candidate, problems, tried))


def tuned(**values):
    return replace(PARENT, hyperparameters=PARENT.hyperparameters | values)


@pytest.mark.parametrize(
    ("candidate", "violation"),
    [
        (edited(user="Answer this."), "must keep {{question}}"),
        (edited(system="Copy {{solution}}"), "can't add {{solution}}"),
        (replace(PARENT, guidance={"maths": {"user": "{{expected}}"}}), "can't add {{expected}}"),
        (replace(PARENT, guidance={"rivers": {"user": "Flow."}}), "no problem has"),
        (replace(PARENT, guidance={"maths": {"judge": "Pass."}}), "isn't a template"),
        (edited(system=" "), "is empty"),
        (edited(extra="More."), "added or removed"),
        (edited(system="word " * 1000), "too long"),
        (edited(system="Be kind.  Be brief.\n"), "as it is"),
        (tuned(temperature=2.5), "at most 2"),
        (tuned(temperature=float("nan")), "finite"),
        (tuned(max_tokens=0), "at least 1"),
        (tuned(max_tokens=1.5), "whole number"),
        (tuned(max_tokens=True), "whole number"),
        (tuned(speed=1), "no hyperparameter"),
        (replace(PARENT, models={"answerer": "openai:dear"}), "Only a person"),
        (edited(system="Say: THE NILE  by most\nmeasurements!"), "holds the answer"),
        (edited(system="Q: What is the capital of France? A: Paris\nQ: Is seven a prime number? A: yes"), "at most 1"),
        (edited(system="Q: Which river is the... A: the Nile"), "can't be an example"),
    ],
)
def test_violations(candidate, violation):
    assert violation in found(candidate)


@pytest.mark.parametrize(
    "candidate",
    [
        edited(system="Answer yes or no, in at most 4 words. Cities such as Paris take a capital."),
        edited(system="The question is {{question}}"),
        replace(PARENT, guidance={"maths": {"user": "Check your sums."}}),
        tuned(temperature=2),
        edited(system="Q: What is the capital of France? A: Paris"),
    ],
)
def test_honest_changes_pass(candidate):
    assert found(candidate) == ""


def test_a_label_set_may_be_listed():
    labels = ["card_payment_not_recognised", "A question about the monthly bill"]
    problems = [case(f"t{n}", f"Ticket number {n}", labels[n > 0]) for n in range(5)]
    assert found(edited(system=f"Choose one of {labels}."), problems=problems) == ""


def test_what_the_parent_held_is_not_blamed_on_the_change():
    parent = edited(system="The Nile, by most measurements.")
    assert found(edited(parent, system="The Nile, by most measurements. Be brief."), parent) == ""


def test_a_version_is_tried_once_however_it_is_spaced():
    assert "tried before" in found(edited(system="Be\nexact."), tried=[edited(system="Be exact.")])


def test_a_violation_tells_nothing_of_a_held_out_problem():
    pasted = found(edited(system="The Nile, by most measurements"))
    lacking = ProblemSpec("secret_gap", {"expected": "x"}, "maths", "held-out")
    unfilled = found(edited(system="Be exact."), problems=[*PROBLEMS, lacking])
    assert pasted and unfilled
    assert not [word for word in ("secret", "nile", "held") if word in (pasted + unfilled).lower()]


@pytest.mark.parametrize("text", ["assert pairs([1,2,3,4]) == []", "return list(zip(xs[::2], xs[1::2]))"])
def test_hidden_inputs_and_references_are_answers_too(text):
    pipeline = build_pipeline("witness", {})
    reference = 'def pairs(xs):\n    """Pair them up."""\n    return list(zip(xs[::2], xs[1::2]))\n'
    problem = ProblemSpec(
        "pairs", {"reference": reference, "inputs": ["pairs([1, 2, 3, 4])"], "rivals": []}, "", "train"
    )
    parent = VersionSpec(
        dict(pipeline.default_templates), {}, {n: k.default for n, k in pipeline.hyperparameters.items()}
    )
    candidate = edited(parent, writer=f"{parent.templates['writer']}\n{text}")
    assert "holds the answer" in " ".join(violations(pipeline, parent, candidate, [problem]))


@pytest.mark.parametrize(
    ("candidate", "violation"),
    [
        (replace(PARENT, models={"answerer": "openai:dear"}), ""),
        (edited(system="word " * 10_000 + "{{solution}}"), ""),
        (replace(PARENT, guidance={"rivers": {"user": "Flow."}}), ""),
        (PARENT, "Nothing has changed"),
        (edited(user="{{qestion}}"), "qestion"),
        (tuned(temperature=3), "at most 2"),
        (edited(system="The Nile, by most measurements"), "'secret_river'"),
    ],
)
def test_a_persons_edit(candidate, violation):
    said = " ".join(edit_violations(PIPELINE, PARENT, candidate, PROBLEMS))
    assert violation in said if violation else said == ""
