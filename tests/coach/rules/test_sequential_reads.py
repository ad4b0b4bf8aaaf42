import pytest

from tests.coach.agent import Agent
from tests.coach.payloads import bash, call, read


def test_speaks_once_however_the_files_are_read():
    agent = Agent()
    told = agent.does(read("a"), call("TodoWrite"), bash("sed -n 1,50p b"), call("file_read", path="c"), read("d"))
    assert list(told) == [4]
    assert "parallel calls" in told[4]
    assert agent.settled == [("sequential-reads", False)]


@pytest.mark.parametrize(
    "turns",
    [
        [[read("a"), read("b"), read("c")]],
        [read("a"), [read("b"), read("c")], read("d")],
        [read("a"), read("a"), read("a"), read("b")],
        [read("a"), read("b"), call("Grep"), read("c")],
        [read("a"), read("b"), bash("cat c d")],
        [read("a.log"), read("b.log"), bash("tail c.txt")],
    ],
)
def test_silent(turns):
    assert Agent().does(*turns) == {}


def test_names_the_batch_tool_as_this_agent_calls_it():
    agent = Agent({"file_read_batch": "mcp__dev__file_read_batch"})
    told = agent.does(*map(read, "abc"), call("mcp__dev__file_read_batch", paths=["d", "e"]))
    assert "mcp__dev__file_read_batch" in told[3]
    assert agent.settled == [("sequential-reads", True)]
