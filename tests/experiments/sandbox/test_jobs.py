import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from experiments.sandbox import Failure, Raised, Value, aevaluate, arun_calls, evaluate, run_calls, same, show
from experiments.sandbox.pool import SIZE

IDENTITY = "def f(x): return x\n"
TROUBLE = """
import ctypes, os, signal, threading, time
def f(x): return x
def spin():
    while True:
        try:
            while True: pass
        except BaseException: pass
def untimed():
    signal.setitimer(signal.ITIMER_PROF, 0)
    spin()
def doze():
    while True: time.sleep(0.01)
def babble(text):
    while True: print(text)
def nested(depth):
    value = []
    for _ in range(depth): value = [value]
    return value
def cycle():
    value = []
    value.append(value)
    return value
"""


def test_values_and_exceptions_come_back_in_order():
    value, raised = run_calls(IDENTITY, ["f(x=[1, 2, 3])", "f({}['key'])"])
    assert value == Value.of([1, 2, 3])
    assert (raised.name, raised.message) == ("KeyError", "'key'")
    assert raised.is_a("LookupError")
    assert not raised.is_a("ValueError")


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("spin()", "timeout"),
        ("untimed()", "timeout"),
        ("time.sleep(60)", "timeout"),
        ("doze()", "timeout"),
        ("threading.Event().wait()", "timeout"),
        ("babble('x' * 10000)", "timeout"),
        ("bytes(10**10)", "memory"),
        ("ctypes.string_at(0)", "crash"),
        ("os._exit(0)", "crash"),
        ("__import__('sys').exit()", "crash"),
        ("'x' * 2_000_000", "too-large"),
        ("1 << 2**21", "too-large"),
        ("Decimal('1e999999')", "too-large"),
        ("nested(5000)", "too-large"),
        ("cycle()", "too-large"),
        ("spin", "unsupported"),
    ],
)
def test_a_bad_input_costs_only_itself(call, kind):
    limit = 0.1 if kind == "timeout" else 2
    before, bad, after = run_calls(TROUBLE, ["f(1)", call, "f(2)"], cpu_seconds=limit)
    assert (before, bad.kind, after) == (Value.of(1), kind, Value.of(2))


def test_an_endless_generator_is_cut_off():
    assert evaluate(["iter(int, 1)"])[0].kind == "too-large"


def test_runaway_recursion_is_an_exception():
    assert run_calls("def f(): return f()", ["f()"])[0].name == "RecursionError"


@pytest.mark.parametrize("source", ["def f(:", "import numpy", "import pytest", "import experiments", "1 / 0", "\0"])
def test_code_that_does_not_load_fails_every_input(source):
    assert [result.kind for result in run_calls(source, ["1", "2"])] == ["load", "load"]


def test_code_that_hangs_as_it_loads_is_waited_for_once():
    assert run_calls("while True: pass", ["1"] * 10_000, cpu_seconds=0.05) == [Failure("timeout")] * 10_000


@pytest.mark.parametrize(
    "source",
    [
        "seen = []\ndef f():\n seen.append(0)\n return len(seen)",
        "def f(seen=[]):\n seen.append(0)\n return len(seen)",
        "import math\ndef f():\n math.pi += 1\n return int(math.pi) - 3",
        "import math\ndef f():\n vars(math)['e'] += 1\n return int(math.e) - 2",
        "def f():\n __builtins__.__dict__['n'] = __builtins__.__dict__.get('n', 0) + 1\n return n",
        "import sys\ndef f():\n sys.argv.append(0)\n return sys.argv.count(0)",
        "from decimal import getcontext\ndef f():\n getcontext().prec += 1\n return getcontext().prec - 28",
    ],
)
def test_no_state_passes_between_inputs_or_jobs(source):
    assert run_calls(source, ["f()"] * 3) + run_calls(source, ["f()"]) == [Value.of(1)] * 4


def test_hashes_and_random_are_the_same_every_time():
    calls = ["random.random()", "random.random()", "list({'a', 'b', 'c', 'd', 'e'})"]
    first = run_calls("import random", calls)
    assert first[0] == first[1]
    assert first == run_calls("import random", calls)
    assert first[0] != run_calls("import random", calls, seed=1)[0]


def test_ordinary_programs_work():
    source = """
from __future__ import annotations
import csv, hashlib, time
from dataclasses import dataclass
@dataclass
class Point:
    x: int
print("loading")
if __name__ == "__main__":
    raise SystemExit
"""
    calls = ["Point(1)", "hashlib.md5(b'').hexdigest()[:4]", "next(csv.reader(['a,b']))", "time.sleep(0.06)"]
    assert [show(r) for r in run_calls(source, calls)] == ["<Point {'x': 1}>", "'d41d'", "['a', 'b']", "None"]


@pytest.mark.parametrize(
    "forged",
    [b"junk\n", b"\xff\n", b"S\n", b'V["object"]\n', b'F["", "outage"]\n', b"V" + b"[" * 5000 + b"\n"],
    ids=["junk", "bytes", "spent", "shape", "kind", "deep"],
)
def test_a_forged_line_is_the_failure_of_that_input(forged):
    source = f"""
import os
def forge():
    for descriptor in range(3, 20):
        try: os.write(descriptor, {forged!r})
        except OSError: pass
"""
    assert [show(result)[:7] for result in run_calls(source, ["forge()", "2"])] == ["crashed", "2"]


def test_an_endless_line_is_cut_off():
    source = """
import os
def flood():
    while True:
        for descriptor in range(3, 20):
            try: os.write(descriptor, b"x" * 65536)
            except OSError: pass
"""
    assert run_calls(source, ["flood()"])[0].kind == "too-large"


def test_a_job_cannot_find_an_earlier_one():
    run_calls("secret = 'hidden ' + 'reference'", ["secret"])
    [found] = run_calls("import gc", ["[o for o in gc.get_objects() if isinstance(o, dict) and 'secret' in o]"])
    assert found == Value.of([])


def test_expected_values_may_be_literals_or_expressions():
    expressions = ["[1, (2,)]", "1 / 4", "{3}", "math.inf", "undefined"]
    *values, raised = evaluate(expressions)
    assert values == [Value.of(value) for value in ([1, (2,)], 0.25, {3}, float("inf"))]
    assert isinstance(raised, Raised)
    assert asyncio.run(aevaluate(expressions)) == [*values, raised]


def test_threads_get_their_own_results():
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda n: run_calls(IDENTITY, [f"f({n})"]), range(40))
    assert list(results) == [[Value.of(n)] for n in range(40)]


def test_cancelling_frees_the_sandbox():
    async def scenario():
        stuck = [
            asyncio.create_task(arun_calls("import time", ["time.sleep(99)"], cpu_seconds=99)) for _ in range(SIZE)
        ]
        await asyncio.sleep(0.2)
        for task in stuck:
            task.cancel()
        return await asyncio.wait_for(arun_calls(IDENTITY, ["f(1)"]), 30)

    assert asyncio.run(scenario()) == [Value.of(1)]


def test_an_object_equal_to_everything_equals_nothing_else():
    source = """
class Anything:
    def __eq__(self, other): return True
class AnyInt(int):
    def __eq__(self, other): return True
class AnyError(KeyError, ValueError, TypeError): pass
def fail(): raise AnyError
"""
    anything, any_int, any_error = run_calls(source, ["Anything()", "AnyInt(1)", "fail()"])
    assert not same(anything, Value.of(2))
    assert not same(any_int, Value.of(2))
    assert not any_error.is_a("ValueError")
