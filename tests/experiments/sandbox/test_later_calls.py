import asyncio

import pytest

from experiments.sandbox import Value, arun_calls, show


def later(source, calls, afterwards):
    return asyncio.run(arun_calls(source, calls, afterwards=afterwards, cpu_seconds=0.2))


def test_later_calls_follow_on_a_fresh_module():
    source = "seen = []\ndef f(x):\n    seen.append(x)\n    return seen"
    assert later(source, ["f(1)"], ["f(2)", "f(3)"]) == [Value.of([n]) for n in (1, 2, 3)]


def test_the_process_knows_nothing_of_them_while_it_answers_the_first():
    source = "import sys\ndef f():\n    return repr(sys._getframe(2).f_locals['calls'])"
    assert show(later(source, ["f()"], ["'secret'"])[0]) == repr("['f()']")


@pytest.mark.parametrize(
    "source", ["def f(x):\n    while x: pass\n    return 7", "import os\ndef f(x):\n    return os._exit(1) if x else 7"]
)
def test_they_are_given_up_where_the_process_cannot_go_on(source):
    assert later(source, ["f(0)"], ["f(1)", "f(0)" + " " * 10**6]) == [Value.of(7)]
