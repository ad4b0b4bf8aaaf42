import pytest

from tests.coach.agent import Agent
from tests.coach.payloads import bash, call, edit, hook, read

OPUS = "claude-opus-4-6"


def searches(count):
    return [call("Grep", pattern="x") for _ in range(count)]


def test_speaks_to_what_may_be_opus_and_only_observes_the_smaller_models():
    assert list(Agent(model=None).does(*searches(40))) == [15]
    assert list(Agent(model=OPUS).does(*searches(40))) == [15]
    haiku = Agent()
    assert haiku.does(*searches(15)) == {}
    assert haiku.fired == ["analysis-loop"]


@pytest.mark.parametrize("restart", [edit("notes.md"), hook("UserPromptSubmit"), bash("git commit -m x")])
def test_the_count_restarts(restart):
    assert list(Agent(model=OPUS).does(*searches(14), restart, *searches(15))) == [30]


@pytest.mark.parametrize("fields", [{"permission_mode": "plan"}, {"agent_id": "a1", "agent_type": "Explore"}])
def test_silent_where_the_agent_may_not_edit(fields):
    assert Agent(model=OPUS, **fields).does(*searches(20)) == {}


def test_a_subagent_that_has_edited_is_not_read_only():
    assert list(Agent(model=OPUS, agent_id="a1").does(edit(), *searches(15))) == [16]


def test_silent_when_much_of_the_work_is_not_reading():
    assert Agent(model=OPUS).does(*(turn for search in searches(15) for turn in (search, bash("make")))) == {}


@pytest.mark.parametrize(
    "turns",
    [
        ["sleep 60 && tail -n 5 build.log"],
        ["sleep 30; grep -c ERROR build.log"],
        ["sleep 60", "cat out.txt"],
        ["sleep 60", "tail out.txt", "grep FAIL out.txt", "head out.txt", "tail -n 50 out.txt"],
        ["sleep 20", "tail a.log", "grep -c ERROR b.log", "ls out"],
        ["sleep 20", "ps aux | grep make", "cat out.txt"],
        ["tail -n 5 build.log", "grep -c ERROR build.log"],
        ["find src -name '*.js' -exec git mv {} lib \\;"],
        ["grep loss train.log | tail -3"],
        ["cat /tmp/claude/tasks/b1.output"],
        ["timeout 20 tail -f out.txt"],
        ["git mv a.py lib/ && ls lib"],
        ["ls", "ls lib", "ls app", "for f in *.py; do git mv $f lib; done"],
    ],
    ids=lambda turns: "; ".join(turns)[:40],
)
def test_watching_a_job_or_moving_files_is_not_analysis(turns):
    agent = Agent(model=OPUS)
    agent.does(*(bash(line) for _ in range(30) for line in turns))
    assert agent.fired == []


def test_one_wait_does_not_hide_a_loop():
    turns = [*searches(10), bash("sleep 5"), read("build.log"), *searches(5)]
    assert list(Agent(model=OPUS).does(*turns)) == [17]


def test_a_folder_searched_after_a_wait_is_not_a_jobs_output():
    turns = [bash("sleep 5"), *(call("Grep", pattern="x", path="src") for _ in range(16))]
    assert list(Agent(model=OPUS).does(*turns)) == [17]
