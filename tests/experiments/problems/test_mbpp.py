import json
from pathlib import Path

import pytest

from experiments.errors import InputError
from experiments.problems.mbpp import is_mbpp, mbpp_problems
from experiments.problems.validation import faults, with_preamble
from experiments.sandbox import Value, run_calls

PUBLIC = Path(__file__).parents[4] / "shared/data/problems"


def record(code="def f(x): return x", tests=("assert f(1) == 1",), **more):
    return {"task_id": 1, "text": 'Say """it""" \\ back.', "code": code, "test_list": list(tests), **more}


def imported(*args, **kwargs):
    file = mbpp_problems([record(*args, **kwargs)])
    assert file.skipped == []
    assert faults(file.problems[0]) == []
    return file.problems[0]


def test_the_entry_point_is_what_the_tests_call():
    code = "def sum(a):\r\n\treturn twice(a) \r\ndef twice(a):\r\n\treturn 2 * a\r\nprint(sum(1))"
    problem = imported(code, ["assert sum(twice(1)) == 4"], challenge_test_list=["assert sum(a=0) == 0"])
    assert (problem.name, problem.data["function"]) == ("MBPP/1", "sum")
    assert problem.data["inputs"] == ["sum(2)", "sum(a=0)"]
    assert run_calls(problem.data["reference"], ["sum.__doc__"]) == [Value.of(record()["text"])]


def test_objects_are_rebuilt_and_only_their_classes_are_public():
    code = """
import heapq
from collections import deque
class Link:
    def __init__(self, value):
        self.value, self.next, self.notes = value, None, deque()
def total(link): return link.value + total(link.next) if link else 0
"""
    problem = imported(code, ["assert total(head) == 78"], test_setup_code="head = Link(1)\r\nhead.next = Link(77)")
    assert "class Link" in problem.data["preamble"]
    assert not any(word in problem.data["preamble"] for word in ("77", "heapq", "total"))
    solution = "def total(link): return link.value + link.next.value"
    assert run_calls(with_preamble(problem, solution), problem.data["inputs"]) == [Value.of(78)]


@pytest.mark.parametrize(
    ("test", "call"),
    [
        ("assert set(f([2, 1])) == {1, 2}", "set(f([2, 1]))"),
        ("assert f('a')", "bool(f('a'))"),
        ("assert not f(False)", "f(False)"),
        ("assert math.isclose(f(3.1415), math.pi, rel_tol=0.001)", "round(f(3.1415), 2)"),
        ("assert f({1: (float('inf'),)}) != 0", "f({1: (inf,)})"),
    ],
)
def test_an_input_asks_no_more_than_its_test(test, call):
    assert imported(tests=[test], test_imports=["import math"]).data["inputs"] == [call]


def test_an_input_that_cannot_be_scored_is_left_out():
    problem = imported("def f(n): return [0] * n", ["assert len(f(10**6)) == 10**6", "assert f(1) == [0]"])
    assert problem.data["inputs"] == ["f(1)"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (record("def f(:"), "can't read its code"),
        (record(None), "`code` is missing"),
        (record(tests=[1]), "`test_list` isn't text"),
        (record(tests=["assert 1"]), "call none of its functions"),
        (record(tests=["assert f(1) == 2"]), "fails its own tests"),
        (record("import numpy\ndef f(x): return x"), "No module named 'numpy'"),
        (record("import time\ndef f(x): return time.time_ns()", ["assert f(1) > 0"]), "not deterministic"),
        (record("def f(x): return " + "x + " * 900 + "x"), "nested too deeply"),
        (record(task_id=2), "same `task_id`"),
        (record(task_id=2.0), "same `task_id`"),
        (record(task_id="\x1b[2J"), "control character"),
        (["a list"], "no `task_id`"),
    ],
)
def test_a_bad_record_is_skipped_with_its_reason(bad, reason):
    file = mbpp_problems([record(task_id=2), bad])
    assert [problem.name for problem in file.problems] == ["MBPP/2"]
    assert reason in file.skipped[0].reason


def test_too_many_records_are_refused_before_any_runs():
    with pytest.raises(InputError, match="10,000"):
        mbpp_problems([record()] * 10_001)


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public data")
@pytest.mark.parametrize("name", ["mbpp.sample.jsonl", "sanitized-mbpp.sample.json"])
def test_the_public_samples(name):
    text = (PUBLIC / name).read_text()
    records = json.loads(text) if name.endswith(".json") else [json.loads(line) for line in text.splitlines()]
    assert is_mbpp(records)
    file = mbpp_problems(records)
    assert (len(file.problems), file.skipped) == (len(records), [])
    assert [fault for problem in file.problems for fault in faults(problem)] == []
