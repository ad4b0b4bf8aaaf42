"""A small experiment on the prompt pipeline, for the optimizer's tests."""

from dataclasses import replace

from experiments.optimizer.findings import Findings, TrainingTrial
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import build_pipeline
from experiments.problems.problem import ProblemSpec


def case(name, question, expected, category="maths", split="train"):
    data = {"question": question, "expected": expected, "solution": f"worked solution of {name}"}
    return ProblemSpec(name, data, category, split)


PIPELINE = build_pipeline("prompt", {"check": "contains", "hyperparameters": {"temperature": 0.5, "max_tokens": 100}})
PARENT = VersionSpec(
    templates={"user": "Answer this.\n{{question}}", "system": "Be kind.\nBe brief."},
    hyperparameters={"temperature": 0.5, "max_tokens": 100},
    models={"answerer": "practice"},
)
SUM = case("sum", "What is two plus two?", "4")
PRIME = case("prime", "Is seven a prime number?", "yes")
CAPITAL = case("capital", "What is the capital of France?", "Paris", "places")
SECRET = case("secret_river", "Which river is the longest?", "The Nile, by most measurements", "rivers", "held-out")
NUMBERED = case("50", "Is nine an even number?", "no", split="held-out")
PROBLEMS = [SUM, PRIME, CAPITAL, SECRET, NUMBERED]
FINDINGS = Findings(PARENT, PIPELINE.metrics, PROBLEMS)


def failure(id, problem, answer="I don't know."):
    trace = {"user": problem.data["question"], "answer": answer, "expected": problem.data["expected"]}
    return TrainingTrial(id, problem, "FAILED", 0.0, {"correctness": 0.0}, trace)


def edited(version=PARENT, **templates):
    return replace(version, templates=version.templates | templates)
