import json

from tests.coach.agent import Agent
from tests.coach.payloads import bash, edit, hook, miss, read


def test_one_suggestion_a_turn_by_priority_and_the_other_waits():
    told = Agent().does([*(edit() for _ in range(5)), miss(), miss()], edit())
    assert "failed in a row" in told[1]
    assert "test run" not in told[1]
    assert "6 edits of code" in told[2]


def test_a_rule_that_observes_leaves_the_turn_to_one_that_speaks():
    agent = Agent(modes={"failed-edits": "observe"})
    assert "5 edits of code" in agent.does([*(edit() for _ in range(5)), miss(), miss()])[1]
    assert agent.fired == ["failed-edits", "untested-edits"]


def test_a_rule_that_is_off_logs_nothing():
    agent = Agent(modes={"failed-edits": "off"})
    agent.does(miss(), miss())
    assert agent.fired == []


def test_an_ignored_rule_backs_off_ever_longer_and_a_followed_one_recovers():
    agent = Agent()

    def speaks(then):
        return bool(agent.does(miss(), miss(), then(), edit("notes.md")))

    assert [speaks(miss) for _ in range(7)] == [True, True, False, True, False, False, False]
    assert [speaks(read) for _ in range(2)] == [True, True]
    assert [firing.reason for firing in agent.firings].count("backed-off") == 4


def test_a_rule_backs_off_when_its_pattern_only_comes_back():
    agent = Agent()
    work = [bash("make") for _ in range(5)]
    spoke = [bool(agent.does(*(read(f"{n}{name}") for name in "abc"), *work)) for n in range(7)]
    assert (spoke, agent.settled) == ([True, True, False, True, False, False, False], [])


def test_advice_lapses_when_the_agent_stops():
    agent = Agent()
    agent.does(*(edit() for _ in range(5)), hook("Stop"))
    assert agent.settled == [("untested-edits", False)]


def test_the_state_does_not_grow_with_the_session():
    agent = Agent(["find_definitions", "jetsam", "blq"])
    agent.does(*(read(f"{number}.py") for number in range(500)), bash("git push"), bash("pytest"))
    assert len(json.dumps(agent.state)) < 1500
