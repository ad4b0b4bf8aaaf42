import ast
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.pipelines.witness.choices import Dispute, read_choices
from experiments.pipelines.witness.replies import read_submission
from experiments.pipelines.witness.snippets import UnreadableReply
from experiments.pipelines.witness.templates import WRITER_FORMAT
from experiments.providers.base import Reply
from experiments.sandbox import Value

SAMPLES = Path(__file__).parents[5] / "shared/data/small-model-replies.jsonl"
CODE = "def f(x):\n    # Keep it.\n    return x"
DISPUTE = Dispute("f(1)", {"A": Value.of(1), "B": Value.of([2])})
SEEDED = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def reply(text, finish="stop"):
    return Reply(text, "model", 0, 0, 0.0, finish)


def read(text, finish="stop"):
    submission = read_submission(reply(text, finish), "f")
    return submission.code, [str(witness) for witness in submission.witnesses]


@pytest.mark.parametrize(
    "text",
    [
        "CODE\nTEST",
        "Sure! Here's the code:\n```python\nCODE\n\nTEST\n```\nIt's O(n).",
        "```python\nCODE\n```\nAnd tests:\n```py\nfrom solution import f\nimport pytest\nTEST",
        "```python\nCODE\nAnd tests:\n```python\nTEST\n```",
        "Here it is: ```python\nCODE\nTEST```",
        "CODE\nTEST\n```\nThat's all.",
        "Let's see.\nCODE\nThis works, doesn't it?\nTEST\nO(n)",
        "n = len(x)\n~~~\nCODE\nTEST\n~~~\nComplexity: O(n)",
        "<think>\ndef f(x):\n    return 0\nassert f(9) == 0\n</think>\nCODE\nTEST",
        'You gave:\n```\ndef f(x):\n    """Do."""\n```\n```\nCODE\nTEST\n```',
        "CODE\nprint(f(2))\ny = f(3)\nz = y + 1\nprint(z)\nif __name__ == '__main__':\n    TEST",
        "CODE\ndef test_f():\n    TEST\ntest_f()",
        "CODE\nassert f(2) == [\nTEST",
        "CODE\r\nTEST  # One.\r\n",
    ],
)
def test_layouts(text):
    assert read(text.replace("CODE", CODE).replace("TEST", "assert f(1) == 1")) == (CODE, ["assert f(1) == 1"])


def test_an_indented_fence():
    assert read("1. Code:\n   ```python\n   def f(x):\n       return x\n   ```")[0] == "def f(x):\n    return x"


def test_helpers_imports_and_tables_are_kept():
    parts = [
        "import math",
        "T = {}",
        "def fill():\n    T[1] = 'é'",
        "fill()",
        "@functools.cache\ndef f(x):\n    return T",
    ]
    assert read("```\n" + "\n".join(parts) + "\nU = 'é'; print(U)\n```")[0] == "\n\n".join([*parts, "U = 'é'"])


@pytest.mark.parametrize(
    ("test", "witness"),
    [
        ("assert [1] == f(x=[1]), 'why'", "assert f(x=[1]) == [1]"),
        ("assert f(0) is None", "assert f(0) == None"),
        ("assert f(0)", "assert f(0) == True"),
        ("assert not f(0)", "assert f(0) == False"),
        ("xs = [1]\ngot = f(xs)\nprint(got)\nassert got == xs", "assert f([1]) == [1]"),
        ("assert f(1) == pytest.approx(0.5)", "assert f(1) == 0.5"),
        ("assert abs(f(1) - 0.5) < 1e-9", "assert f(1) == 0.5"),
        ("assert math.isclose(f(1), 0.5)", "assert f(1) == 0.5"),
        ("assert math.isnan(f(1))", "assert f(1) == float('nan')"),
        ("from datetime import date\nassert f(1) == date(1, 1, 1)", "assert f(1) == datetime.date(1, 1, 1)"),
        ("class TestF(TestCase):\n    def test(self):\n        self.assertEqual(f(1), 2)", "assert f(1) == 2"),
        ("with pytest.raises(KeyError, match='x'):\n    f(1)", "with pytest.raises(KeyError): f(1)"),
        ("with pytest.raises((KeyError, TypeError)):\n    x = 1\n    f(x)", "with pytest.raises(Exception): f(1)"),
        ("pytest.raises(KeyError, f, 1)", "with pytest.raises(KeyError): f(1)"),
        ("try:\n    f(1)\n    assert False\nexcept KeyError:\n    pass", "with pytest.raises(KeyError): f(1)"),
    ],
)
def test_forms_of_witness(test, witness):
    assert read(f"{CODE}\n{test}")[1] == [witness]


def test_a_reply_cut_short_loses_its_last_line():
    assert read(f"{CODE}\nassert f(1) == 1\nassert f(123) == 12", "length")[1] == ["assert f(1) == 1"]
    with pytest.raises(UnreadableReply, match="cut off"):
        read(f"{CODE}\n    more", "length")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no Python definition"),
        ("def g(x):\n    return x", "no Python definition"),
        ("def f(x):\n    return (x +\nassert f(1) == 1", "syntax error"),
        ("x" * 200_000, "longer than"),
        (f"{CODE}\nassert f(1) == " + "1+" * 2000 + "1", "too deeply nested"),
    ],
    ids=range(5),
)
def test_unreadable_replies(text, cause):
    with pytest.raises(UnreadableReply, match=cause):
        read(text)


def test_variables_cannot_blow_up():
    assert read(f"{CODE}\na = [1]\n" + "a = [a, a]\n" * 60 + "assert f(1) == 1")[1] == ["assert f(1) == 1"]


@pytest.mark.parametrize(
    ("session", "witnesses"),
    [
        (">>> f(1)\n2\n>>> f('a')\n'b'\nThat is all.", ["assert f(1) == 2", "assert f('a') == 'b'"]),
        (
            ">>> xs = [1]\n>>> f(xs)\n[[1],\n [2]]\n>>> xs = []\n>>> f(xs)\n0",
            ["assert f([1]) == [[1], [2]]", "assert f([]) == 0"],
        ),
        ("xs = [1]\n>>> got = f(xs)\n>>> got\n3", ["assert f([1]) == 3"]),
        ("xs = [1]\n>>> f(xs)\n3\n\nxs = [2]", ["assert f(xs) == 3"]),
        ("   >>> f([1,\n   ...    2])\n   True", ["assert f([1, 2]) == True"]),
        (">>> list(f(1)) == [1]\nTrue\n>>> f(2) == 3\nFalse", ["assert f(1) == [1]"]),
        (">>> f(0)\nTraceback (most recent call last):\n  ...\nKeyError: 0", ["with pytest.raises(KeyError): f(0)"]),
        (
            ">>> from datetime import date\n>>> f(date.min)\ndatetime.date(1, 1, 1)",
            ["assert f(datetime.date.min) == datetime.date(1, 1, 1)"],
        ),
        (">>> f(1)\n2\nassert f(2) == 3", ["assert f(2) == 3", "assert f(1) == 2"]),
        (">>> f(1)\n>>> f(2)\n<generator object f>\n>>> f(9)\n[1, ...]\n>>> f(", []),
    ],
)
@pytest.mark.parametrize("layout", ["```python\nCODE\nSESSION\n```", "```\nCODE\n```\nTry:\n```pycon\nSESSION```"])
def test_doctests(layout, session, witnesses):
    code, found = read(layout.replace("CODE", CODE).replace("SESSION", session))
    assert [part for part in code.split("\n\n") if not part.startswith("xs = ")] == [CODE]
    assert found == witnesses


def test_doctests_in_the_docstring_leave_the_code_whole():
    code = 'def f(x):\n    """Do.\n\n    >>> f(1)\n    1\n    >>> f(2)\n    2"""\n    return x'
    assert read(code) == (code, ["assert f(1) == 1", "assert f(2) == 2"])


def test_the_reply_form_itself_is_no_witness():
    assert read(f"{CODE}\n{WRITER_FORMAT.format(function='f')}")[1] == []


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs ../shared")
def test_a_small_models_replies():
    for sample in map(json.loads, SAMPLES.read_text().splitlines()):
        if sample["role"] == "resolver":
            assert read_choices(reply(sample["reply"]), [DISPUTE])[0].label == json.loads(sample["reply"])["choice"]
        elif sample["format"] == "py":
            submission = read_submission(reply(sample["reply"], sample["finish"]), sample["problem"])
            assert len(submission.witnesses) == sample["reply"].count("\nassert ")


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.binary(max_size=3) | st.just("```"),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.integers(), inner, max_size=2),
    max_leaves=5,
)
PROSE = st.sampled_from(["", "Here's how:", "Note (see above)", '"Quoted', "- a list", "if you like, use it", "x = y"])


@SEEDED
@given(VALUES, VALUES, PROSE, PROSE, st.sampled_from(["```", ""]))
def test_witnesses_survive_any_wrapping(argument, result, before, after, fence):
    text = f"{before}\n```python\n{CODE}\nassert f({argument!r}) == {result!r}\n{fence}\n{after}"
    [witness] = read_submission(reply(text), "f").witnesses
    assert (ast.literal_eval(witness.call[1:]), ast.literal_eval(witness.expected)) == (argument, result)


PIECES = [
    CODE,
    "\n",
    "\n    ",
    "```",
    "assert ",
    "f(1)",
    "==",
    "with raises(E):",
    "(",
    "'''",
    "x=",
    "\0",
    "\x0c",
    "1: A",
    ">>> ",
    "...",
    '{"choice": ',
    "[",
]


@SEEDED
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)))
def test_any_reply_gives_python_or_is_unreadable(pieces):
    text = "".join(pieces)
    with suppress(UnreadableReply):
        assert ast.parse(read(text)[0]).body
    with suppress(UnreadableReply):
        assert read_choices(reply(text), [DISPUTE])[0].label in "AB"


def test_a_docstring_out_of_line_does_not_cost_the_code():
    assert read('def f(x):\n   """Do."""\n    return x')[0] == 'def f(x):\n    """Do."""\n    return x'
