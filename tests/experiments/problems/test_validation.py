import pytest

from experiments.problems.problem import ProblemSpec
from experiments.problems.validation import faults

HALF = "def half(n): return n // 2"
ROUNDING_UP = "def half(n): return -(-n // 2)"


def problem(reference=HALF, inputs=("half(4)", "half(3)"), **more):
    return ProblemSpec("half", {"reference": reference, "inputs": list(inputs), **more})


def test_a_sound_problem_has_no_faults():
    assert faults(problem(inputs=["half(3)", "half(None)"], rivals=[ROUNDING_UP])) == []


def test_the_preamble_and_another_entry_point_are_used():
    assert faults(problem("def f(): return TWO", ["f()"], function="f", preamble="TWO = 2")) == []


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (problem("def half(:"), "not valid Python"),
        (problem("def other(): pass"), "no function named `half`"),
        (problem(inputs=[]), "no inputs"),
        (problem(inputs=["half(4"]), "`half(4` is not a call of half"),
        (problem(inputs=["[4]"]), "`[4]` is not a call of half"),
        (problem(f"import numpy\n{HALF}"), "doesn't load: ModuleNotFoundError"),
        (problem(inputs=["half(4)", "half(four)"]), "On `half(four)` the reference raises NameError"),
        (problem(inputs=["half(4, 2)"]), "returns on no input"),
        (problem("def half(n): return n - 3 or bytes(10**10)"), "On `half(3)` the reference ran out of memory"),
        (problem("import time\ndef half(n): return time.time_ns()"), "not deterministic"),
        (problem("import random\ndef half(n): return random.random() < 0.5"), "not deterministic"),
        (problem(inputs=["half(4)"], rivals=[ROUNDING_UP]), "No input tells rival 1 from the reference."),
        (problem(rivals=[ROUNDING_UP, "def half(n): return round(n / 2)"]), "No input tells rival 2 from rival 1."),
        (problem(rivals=["def other(n): pass"]), "rival 1 raises NameError"),
        (problem(rivals=["def half(:"]), "rival 1 doesn't load"),
    ],
)
def test_faults_are_named(spec, message):
    assert message in faults(spec)[0]
