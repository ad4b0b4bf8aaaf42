from tests.coach.agent import Agent
from tests.coach.payloads import bash, call


def searches(count):
    return [bash("rg total src") for _ in range(count)]


def test_speaks_once_after_more_than_ten_calls():
    told = Agent(["find_callers"]).does(*searches(14))
    assert list(told) == [11]
    assert "find_callers" in told[11]
    assert "find_definitions" not in told[11]


def test_needs_more_than_five_lookups():
    assert list(Agent(["find_definitions"]).does(*(bash("git status") for _ in range(8)), *searches(6))) == [14]


def test_silent_without_the_tools_or_once_they_are_used():
    assert Agent().does(*searches(14)) == {}
    assert Agent(["find_definitions"]).does(call("mcp__x__code_structure"), *searches(13)) == {}
