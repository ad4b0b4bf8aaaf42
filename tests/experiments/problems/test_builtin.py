from collections import Counter

import pytest

from experiments.problems.files import read_problems
from experiments.problems.problem import builtin_path
from experiments.problems.validation import faults

AMBIGUOUS = {"indent_text", "compress_rle", "merge_intervals", "balanced_brackets", "format_duration"}


@pytest.fixture(scope="module")
def problems():
    return {problem.name: problem for problem in read_problems(builtin_path()).problems}


def test_the_set_has_its_stated_shape(problems):
    assert Counter(problem.split for problem in problems.values()) == {"train": 31, "held-out": 6}
    assert {name for name, problem in problems.items() if problem.category == "ambiguous"} == AMBIGUOUS
    assert {problems[name].split for name in (*AMBIGUOUS, "chunk", "percentile", "identity", "mean")} == {"train"}
    assert {"factorial", "parse_int_lenient", "flatten_one", "gcd_pair", "is_prime"} <= problems.keys()
    assert len({problem.category for problem in problems.values() if problem.split == "held-out"}) >= 4
    assert all(len(set(problem.data["inputs"])) >= 12 for problem in problems.values())
    assert all(problems[name].data["rivals"] for name in (*AMBIGUOUS, "chunk", "percentile"))


def test_every_reference_runs_and_the_inputs_tell_all_readings_apart(problems):
    assert {name: found for name, problem in problems.items() if (found := faults(problem, trusted=True))} == {}
