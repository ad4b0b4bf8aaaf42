import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.sandbox import Failure, Raised, Value, as_expression, evaluate, run_calls, same, show
from experiments.sandbox.results import read_result

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
exact = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.binary(max_size=3) | st.fractions()
scalars = exact | st.floats() | st.complex_numbers() | st.decimals(places=3) | st.dates() | st.timedeltas()
keys = st.recursive(exact, lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3), max_leaves=4)


def nested(leaves):
    return st.recursive(
        leaves | st.sets(keys, max_size=3),
        lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


ALIKE = [
    ("0.1 + 0.2", "0.3"),
    ("[0.1 + 0.2 - 0.3]", "[0]"),
    ("2", "2.0"),
    ("True", "1"),
    ("[nan]", "[float('nan')]"),
    ("{(1, 'a'), None, 2}", "frozenset([2, None, (1, 'a')])"),
    ("{1: 'a', (2,): 'b'}", "{(2,): 'b', 1.0: 'a'}"),
    ("Counter('aab')", "{'b': 1, 'a': 2}"),
    ("collections.namedtuple('P', 'x y')(1, 2)", "(1, 2)"),
    ("(n for n in range(3))", "[0, 1, 2]"),
    ("{1: 2}.keys()", "{1}"),
    ("bytearray(b'a')", "b'a'"),
    ("10**5000", "100**2500"),
    ("Decimal('0.50')", "Fraction(1, 2)"),
    ("Fraction(1, 3)", "1 / 3"),
    ("2 + 0j", "2"),
    ("int('x')", "float('y')"),
    ("__import__('json').loads('')", "int('x')"),
    ("__import__('re').match('a', 'ab')", "__import__('re').search('[a]', 'ab')"),
]
UNLIKE = [
    ("[1]", "(1,)"),
    ("[1]", "{1}"),
    ("[1, 2]", "[2, 1]"),
    ("[1]", "[1, 1]"),
    ("{1: 0}", "{'1': 0}"),
    ("b'a'", "'a'"),
    ("None", "False"),
    ("nan", "0"),
    ("inf", "-inf"),
    ("1.0", "1.000001"),
    ("10**5000", "10**5000 + 1"),
    ("10**5000", "1.5"),
    ("10**5000", "inf"),
    ("math.factorial(25)", "float(math.factorial(25))"),
    ("['tuple', 1]", "(1,)"),
    ("int('x')", "int(None)"),
    ("int('x')", "'ValueError'"),
    ("datetime.date(2020, 1, 1)", "datetime.date(2020, 1, 2)"),
    ("object()", "object()"),
]


@pytest.mark.parametrize("pair", ALIKE + UNLIKE, ids=str)
def test_pairs(pair):
    a, b = evaluate(pair)
    assert same(a, b) == same(b, a) == (pair in ALIKE)


def test_the_tolerance_can_be_widened():
    assert same(Value.of([0.333]), Value.of([1 / 3]), abs_tol=0.001)


@seeded
@given(nested(exact), nested(exact))
def test_exact_values_compare_as_in_python(a, b):
    assert same(Value.of(a), Value.of(b)) == (a == b)


@seeded
@given(nested(scalars))
def test_a_value_survives_being_written_as_python(value):
    result = Value.of(value)
    assert same(run_calls("", [as_expression(result)])[0], result)


KINDS = ["list", "set", "dict", "int", "fraction", "decimal", "complex", "bytes", "time", "object", "pair"]
forged = st.recursive(
    st.none() | st.integers(-1, 2) | st.floats() | st.sampled_from(["", "ff", "1e9999999", "sNaN", "\0\ud800"]),
    lambda inner: st.builds(lambda kind, parts: [kind, *parts], st.sampled_from(KINDS), st.lists(inner, max_size=2)),
    max_leaves=6,
)


@settings(seeded, max_examples=200)
@given(st.sampled_from([b"V", b"R", b"F"]), forged)
def test_any_forged_line_can_be_compared_and_shown(mark, data):
    result = read_result(mark + json.dumps(data).encode())
    assert show(result).isprintable()
    assert not same(result, Value.of("something else"))


def test_keys_with_one_hash_are_compared_without_hashing():
    keys = [["int", hex(n * (2**61 - 1))] for n in range(20_000)]
    assert same(Value(json.dumps(["set", *keys])), Value(json.dumps(["set", *reversed(keys)])))


def test_show_is_short_and_plain():
    assert show(Value.of("\x1b[2J\0")) == r"'\x1b[2J\x00'"
    assert show(Value.of(list(range(100))), 10) == "[0, 1, 2,…"
    assert show(Value.of(1 << 20_000), 5) == "0x10…"
    assert show(Raised(("ValueError",), "bad")) == "raises ValueError: bad"
    assert show(Failure("timeout")) == "ran out of time"


def test_only_data_is_written_as_python():
    assert as_expression(Raised(("ValueError",))) is None
    assert as_expression(Value('["object","Node",["dict"]]')) is None
    assert as_expression(Value('["time","datetime.date(print(1))"]')) is None
