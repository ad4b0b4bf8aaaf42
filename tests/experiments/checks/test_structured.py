import pytest

from tests.experiments.checks.grading import case, grade, misgraded

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("check", "expected", "passing", "failing"),
    [
        (
            "json",
            {"a": [1], "b": True},
            ['{"b":true,"a":[1.0]}', 'So:\n```json\n{"a":[1],"b":true}'],
            ['{"a":[1],"b":1}'],
        ),
        ("json", "[1, 2]", ["It is [1,2].", "[1, 2] See [3]."], ["[2, 1]", "[" * 5000, "[[1, 2], [3"]),
        (
            "json",
            {"n": 2},
            [
                'Here [as asked]: {"n": 2}',
                '{"n": 2} See [1].',
                'For {name} in [0, 1): {"n": 2}',
                'First {"n": 1}. Sorry: {"n": 2}',
                '```json\r\n{"n": 2}\r\n```\nIt might have been {"n": 3}.',
                '```python\nprint(1)\n```\n{"n": 2}',
            ],
            [
                '{"n": 2} Sorry: {"n": 1}',
                '{"a": {"n": 2}, "b": ',
                '{"a": {"n": 2},}',
                '[{"n": 2}]',
                '<think>{"n": 2}</think>No idea.',
                "{'n': 2}",
            ],
        ),
        ("json-schema", SCHEMA, ['Sure: {"n": 2, "m": 1}'], ['{"n": "2"}', "{}", "none", '{"n": NaN}']),
    ],
)
def test_grades(check, expected, passing, failing):
    assert misgraded(check, expected, passing, failing) == []


def test_each_right_field_earns_its_share():
    problem = case({"name": "Ada", "tags": [1], "home": {"city": "Oslo", "zip": None}})
    grading, trace, _ = grade(
        {"check": "json-fields"}, problem, '{"name": "Ada", "tags": [], "home": {"city": "Oslo"}}'
    )
    assert (grading.values, grading.passed) == ({"correctness": 0.5}, False)
    assert trace["grades"][0]["reason"] == "Right fields: 2 of 4. tags is []. home.zip is missing."


REFUND, LOOKUP = {"name": "refund", "arguments": {"order": 7}}, {"name": "lookup", "arguments": {}}
WITH_NOTE = {"name": "refund", "arguments": {"order": 7, "note": "x"}}


@pytest.mark.parametrize(
    ("expected", "calls", "options", "passes"),
    [
        (REFUND, [REFUND], {}, True),
        ('{"name": "refund", "arguments": "{\\"order\\": 7}"}', [REFUND], {}, True),
        (REFUND, [{"name": "refund", "arguments": {"order": "7"}}], {}, False),
        (REFUND, [{"name": "refund", "arguments": '{"order": '}], {}, False),
        (REFUND, [], {}, False),
        (REFUND, [REFUND, REFUND], {}, False),
        (REFUND, [WITH_NOTE], {}, False),
        (REFUND, [WITH_NOTE], {"extra_arguments": True}, True),
        ("refund", [REFUND], {}, True),
        ([REFUND, LOOKUP], [LOOKUP, REFUND], {}, True),
        ([REFUND, LOOKUP], [REFUND], {}, False),
        ([{"name": "refund"}, REFUND], [REFUND, WITH_NOTE], {}, True),
        ([], [], {}, True),
        ([], [LOOKUP], {}, False),
    ],
)
def test_tool_calls(expected, calls, options, passes):
    assert (
        grade({"checks": [{"type": "tool-call", **options}]}, case(expected), "", tool_calls=calls)[0].passed is passes
    )
