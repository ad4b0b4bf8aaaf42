import pytest

from tests.coach.agent import Agent
from tests.coach.payloads import REJECTED, bash, call, edit, miss


def edits(count):
    return [edit() for _ in range(count)]


def test_speaks_at_the_fifth_edit_and_again_only_after_a_test_run():
    told = Agent().does(*edits(11), bash("cd api && uv run pytest", "Exit code 1"), *edits(5))
    assert list(told) == [5, 17]
    assert "run_tests" not in told[5]


@pytest.mark.parametrize(
    "other", [edit("README.md"), edit("pyproject.toml"), edit("vite.config.ts"), miss(), bash("echo 1 > /tmp/x.py")]
)
def test_is_not_an_edit_of_code(other):
    assert Agent().does(*edits(4), other) == {}


@pytest.mark.parametrize("other", [bash("grep pytest setup.cfg"), bash("pytest", REJECTED)])
def test_is_not_a_test_run(other):
    assert list(Agent().does(*edits(4), other, bash("sed -i 's/a/b/' a.py"))) == [6]


@pytest.mark.parametrize("fifth", [[edit(), call("mcp__dev__run_tests")], bash("sed -i s/a/b/ a.py; npm test")])
def test_a_run_in_the_same_turn_counts(fifth):
    assert Agent().does(*edits(4), fifth) == {}


@pytest.mark.parametrize(
    "refusal",
    [
        "Auto mode is unavailable: its safety check does not run for this session, so Bash was not run.",
        "A nested command in this command can't be checked before it runs",
    ],
)
def test_an_edit_that_the_client_refused_does_not_count(refusal):
    assert Agent().does(*(bash("echo $(date) > a.py", refusal) for _ in range(5))) == {}


@pytest.mark.parametrize("line", ["python a.py", "uv run python ./a.py --fast", "cd .. && project/a.py"])
def test_running_an_edited_file_counts_as_a_test_run(line):
    agent = Agent()
    assert list(agent.does(*edits(4), bash(line), *edits(4), bash("python b.py"), edit(), bash(line))) == [11]
    assert agent.settled == [("untested-edits", True)]


def test_tests_may_be_run_in_powershell():
    assert Agent().does(*edits(4), call("PowerShell", command="npm.cmd test"), edit()) == {}
