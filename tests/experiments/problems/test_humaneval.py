import gzip
import json
from pathlib import Path

import pytest

from experiments.problems.humaneval import humaneval_problems, is_humaneval, without_examples
from experiments.problems.validation import faults

PUBLIC = Path(__file__).parents[4] / "shared/data/problems/HumanEval.jsonl.gz"
RECORD = {
    "task_id": "Ours/0",
    "entry_point": "drain",
    "prompt": '''def helper(x):
    return x

def drain(xs):
    import math
    """Add up xs, emptying it.
    >>> drain([1, 2])
    3
    """
''',
    "canonical_solution": "    return xs.pop() + drain(xs) if xs else 0\n",
    "test": """
def check(candidate):
    import random
    assert candidate([1, 2]) == candidate([1, 2]) == 3
    for n in range(2):
        assert candidate([n] * 2) == 2 * n
    assert candidate([random.randint(100, 999)]) >= 100
""",
}


def test_inputs_are_the_calls_as_the_tests_made_them():
    [problem] = humaneval_problems([RECORD]).problems
    assert problem.data["inputs"][:3] == ["drain([1, 2])", "drain([0, 0])", "drain([1, 1])"]
    assert len(problem.data["inputs"]) == 4
    assert (problem.name, problem.data["function"]) == ("Ours/0", "drain")
    assert problem.data["preamble"] == "def helper(x):\n    return x\n"
    assert humaneval_problems([RECORD]).problems == [problem]


def test_examples_are_stripped_unless_wanted():
    [stripped], [kept] = (humaneval_problems([RECORD], keep_examples=keep).problems for keep in (False, True))
    assert stripped.data["reference"].startswith('def drain(xs):\n    """Add up xs, emptying it."""\n')
    assert ">>> drain([1, 2])" in kept.data["reference"]


def test_a_problem_with_many_right_answers_is_skipped():
    test = "def check(candidate):\n    answer = candidate([1])\n    assert helper(answer)"
    assert "any answer" in humaneval_problems([RECORD | {"test": test}]).skipped[0].reason


def test_the_format_is_recognised():
    assert is_humaneval([RECORD])
    assert not is_humaneval([{"prompt": "Hello", "expected": "Hi"}, 3])


@pytest.mark.parametrize(
    ("docstring", "left"),
    [
        ("Add.\nExamples:\n  f(1) => 2\n  f([\n 1]) => 3", "Add."),
        ("Add.\nf(1) ➞ 2\n\nIf there is nothing to add, return 0.", "Add.\n\nIf there is nothing to add, return 0."),
        (
            "Add.\nExample 1:\n Input: 1\n Explanation:\n One is the only number in this.\nNote: n > 0",
            "Add.\nNote: n > 0",
        ),
        ("Round up. For example f(1.5) should\nreturn 2.", "Round up."),
        ("Defined as:\nf(0) = 1\nf(n) = 2 * f(n - 1)\n>>> f(3)\n8", "Defined as:\nf(0) = 1\nf(n) = 2 * f(n - 1)"),
        ("Take pairs. For example, (1, 2).\nThey are closed.", "Take pairs. For example, (1, 2).\nThey are closed."),
    ],
)
def test_only_examples_are_stripped(docstring, left):
    assert without_examples(docstring, "f") == left


@pytest.mark.slow
@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public data")
def test_the_public_set():
    file = humaneval_problems([json.loads(line) for line in gzip.decompress(PUBLIC.read_bytes()).splitlines()])
    assert len(file.problems) >= 160
    assert len(file.problems) + len(file.skipped) == 164
    assert [fault for problem in file.problems for fault in faults(problem)] == []
    assert not any(">>>" in problem.data["reference"] for problem in file.problems)
