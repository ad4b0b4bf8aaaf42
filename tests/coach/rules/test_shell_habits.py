from tests.coach.agent import Agent
from tests.coach.payloads import bash, call, edit, hook


def intent(command):
    return hook("PreToolUse", **bash(command))


def test_both_start_in_observe_and_fire_only_where_the_tool_is_available():
    turns = [bash("git -C api add ."), bash("git commit -m x"), bash("git push"), bash("pytest"), bash("pytest")]
    equipped, bare = Agent(["jetsam", "blq"]), Agent()
    assert equipped.does(*turns) == bare.does(*turns) == {}
    assert (equipped.fired, bare.fired) == (["shell-git", "shell-tests"], [])


def test_followed_by_the_next_commit_or_test_run():
    agent = Agent(["jetsam", "blq", "run_tests"], {"shell-git": "suggest", "shell-tests": "suggest"})
    told = agent.does(bash("git push"), bash("pytest"), edit(), call("mcp__jetsam__save"), bash("blq run test"))
    assert "jetsam save" in told[1]
    assert "run_tests" in told[2]
    assert agent.settled == [("shell-git", True), ("shell-tests", True)]


def test_a_redirect_refuses_the_calls_of_one_turn_and_then_gives_way():
    agent = Agent(["jetsam"], {"shell-git": "redirect"})
    assert not agent.take(intent("git status")).redirect
    assert agent.take(intent("git add .")).redirect
    assert agent.take(intent("git commit -m x")).redirect
    assert agent.does(bash("git add .", "PreToolUse:Bash hook error: [kibitzer] ...")) == {}
    assert not agent.take(intent("git add .")).redirect
    assert agent.fired == ["shell-git"]
