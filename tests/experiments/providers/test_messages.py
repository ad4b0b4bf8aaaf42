import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.errors import InputError
from experiments.providers.base import Image, Message, Tool, ToolCall
from experiments.providers.messages import read_messages, read_tools, write_message

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
CONVERSATION = (
    Message("user", ("Refund this.", Image("data:image/png;base64,AAAA"))),
    Message("assistant", "", (ToolCall("look_up", {"order": 7}, "a"), ToolCall("look_up", {"order": 8}, "b"))),
    Message("tool", "paid", tool_call_id="a"),
    Message("tool", "unpaid", tool_call_id="b"),
    Message("user", ("Well?",)),
)


def test_what_is_written_reads_back():
    assert read_messages([write_message(message) for message in CONVERSATION]) == CONVERSATION


def test_anthropics_spelling():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    calls = [{"type": "tool_use", "id": id, "name": "look_up", "input": {"order": n}} for id, n in (("a", 7), ("b", 8))]
    results = [
        {"type": "tool_result", "tool_use_id": id, "content": text} for id, text in (("a", "paid"), ("b", "unpaid"))
    ]
    written = [
        {"role": "user", "content": [{"type": "text", "text": "Refund this."}, image]},
        {"role": "assistant", "content": calls},
        {"role": "user", "content": [*results, {"type": "text", "text": "Well?"}]},
    ]
    assert read_messages(written) == CONVERSATION


def test_calls_without_ids_are_answered_in_order():
    result = {"role": "tool", "content": "done"}
    asked, *results = read_messages(
        [{"role": "assistant", "tool_calls": [{"name": "a"}, {"name": "b"}]}, result, result]
    )
    assert (
        [message.tool_call_id for message in results]
        == [call.id for call in asked.tool_calls]
        == ["call_0_0", "call_0_1"]
    )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "customer", "content": "Hi"}, "message 1 needs a role"),
        ({"role": "user"}, "needs a content"),
        ({"role": "user", "content": [{"type": "input_audio"}]}, "input_audio"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": "cat.png"}]}, "cat.png"),
        ({"role": "user", "content": "Hi", "audio": {"id": "a"}}, "'audio'"),
    ],
)
def test_a_message_that_cannot_be_sent(message, cause):
    with pytest.raises(InputError, match=cause):
        read_messages([message])


def test_tools_in_every_spelling():
    plain = {"name": "refund", "description": "Pay back."}
    spellings = [
        plain | {"parameters": SCHEMA},
        plain | {"input_schema": SCHEMA},
        {"type": "function", "function": plain | {"parameters": SCHEMA}},
        {"type": "function", "parameters": SCHEMA} | plain,
    ]
    assert [read_tools([tool]) for tool in spellings] == [(Tool("refund", "Pay back.", SCHEMA),)] * 4


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([{"name": "a"}, {"name": "a"}], "two tools"),
        ([{"name": "a", "paramters": {}}], "paramters"),
        ([{"type": "web_search"}], "web_search"),
        ([{"name": "two words"}], "needs a name"),
    ],
)
def test_a_tool_that_cannot_be_sent(tools, cause):
    with pytest.raises(InputError, match=cause):
        read_tools(tools)


WORDS = st.sampled_from(
    ["role", "user", "tool", "content", "type", "text", "tool_calls", "tool_use", "tool_result", "name", "function"]
)
DATA = st.recursive(
    WORDS | st.none() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=8
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(WORDS, DATA, max_size=3))
def test_anything_is_read_or_refused(item):
    for read in (read_messages, read_tools):
        try:
            assert isinstance(read([{"role": "user", "content": ""} | item if read is read_messages else item]), tuple)
        except InputError as error:
            assert str(error).endswith((".", "…"))
