import pytest

from tests.coach.agent import Agent
from tests.coach.payloads import CANCELLED, NOT_FOUND, NOT_READ, REJECTED, SEVERAL, bash, call, edit, miss, read


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(NOT_FOUND, "copy the text exactly"), (SEVERAL, "make it unique"), (NOT_READ, "Read it first")],
)
def test_the_second_failure_gets_advice_that_fits_its_cause(error, remedy):
    told = Agent().does(miss(), read(), edit(result=error), edit(result=error))
    assert list(told) == [3]
    assert told[3].startswith("[kibitzer] 2 edits of a.py failed")
    assert remedy in told[3]


@pytest.mark.parametrize(
    "turns",
    [
        [miss(), edit(), miss()],
        [miss(), miss("b.py")],
        [edit(result="Cannot write to /home/dev/project/a.py while in plan mode.") for _ in range(2)],
        [miss(), edit(result=REJECTED)],
        [[miss(), edit(result=CANCELLED)]],
        [[miss(), miss(), edit()]],
        [miss(), edit(result="<tool_use_error>Edit operation blocked by hook: frozen</tool_use_error>")],
        [bash("sed -i s/a/b/ a.py && pytest", "Exit code 1") for _ in range(2)],
        [edit(result="The file not found.py has been updated:\nError: not found") for _ in range(2)],
    ],
)
def test_silent(turns):
    assert Agent().does(*turns) == {}


@pytest.mark.parametrize(
    "result",
    [
        "Error: old_string not found in a.py",
        [{"type": "text", "text": "old_string not found in file"}],
        "No replacement was performed, old_str did not appear verbatim",
        '{"success": false, "error": "old_string not found"}',
        {"content": [{"type": "text", "text": "No match"}], "isError": True},
    ],
)
def test_an_mcp_tool_whose_failure_shows_only_in_its_text(result):
    told = Agent().does(*(call("mcp__dev__file_edit", result, path=path) for path in ("a.py", "./a.py")))
    assert "copy the text exactly" in told[2]


@pytest.mark.parametrize("result", ["❌ Edit failed", "Unable to apply the edit", "ValueError: bad range"])
def test_a_failure_without_a_known_cause(result):
    assert "Read the error" in Agent().does(*(call("file_edit", result, path="a.py") for _ in range(2)))[2]


@pytest.mark.parametrize("other", [miss("b.py"), edit("b.py")])
def test_a_later_edit_of_another_file_in_the_turn_neither_hides_the_failures_nor_repeats_them(other):
    assert "2 edits of a.py" in Agent().does([miss(), miss(), other])[1]
    assert list(Agent().does(miss(), miss(), [miss(), other])) == [2]


@pytest.mark.parametrize(("after", "followed"), [(read(), True), (bash("cat a.py"), True), (miss(), False)])
def test_followed_by_a_look_at_the_file(after, followed):
    agent = Agent()
    agent.does(miss(), miss(), after)
    assert agent.settled == [("failed-edits", followed)]
