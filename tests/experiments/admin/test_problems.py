import gzip
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from experiments.models import Problem, ProblemRevision, ProblemSet
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.services.problems import import_problems
from tests.experiments.views.reading import button_value, guard_of

LIST = "/admin/experiments/problem/"
HALF = {
    "reference": 'def half(n):\n    """Half of n."""\n    return n // 2\n',
    "inputs": ["half(4)", "half(\n    3\n)"],
    "rivals": ["def half(n):\n    return n / 2\n", "def half(n):\n    return -(-n // 2)\n"],
}
CASE = {"id": "bond", "code": " 007\r\nx", "expected": {"agents": [7]}}


def stored(kind, name, data):
    import_problems(kind, ProblemFile(kind, [ProblemSpec(name, data, "maths", "train")]))
    return Problem.objects.get(name=name)


@pytest.fixture
def half(db):
    return stored("functions", "half", HALF)


def open_form(client, url):
    """What a browser would send back if nothing were touched."""
    page = client.get(url)
    values = {field.name: field.value() for field in page.context["form"] if field.value()}
    return {name: re.sub("\r?\n", "\r\n", value) for name, value in values.items()} | guard_of(page)


def edit(client, problem, **changes):
    url = f"{LIST}{problem.pk}/change/"
    response = client.post(url, open_form(client, url) | changes)
    problem.refresh_from_db()
    return response


@pytest.mark.parametrize(("kind", "name", "data"), [("functions", "half", HALF), ("cases", "bond", CASE)])
def test_saving_an_untouched_form_makes_no_revision(admin_client, kind, name, data):
    problem = stored(kind, name, data)
    assert edit(admin_client, problem).status_code == 302
    assert problem.revisions.count() == 1


def test_an_edit_makes_a_revision_and_keeps_the_old_one(admin_client, half):
    edit(admin_client, half, inputs="half(4)\r\n\r\nhalf(\r\n 5)\r\n")
    assert half.revision.data == HALF | {"inputs": ["half(4)", "half(\n 5)"]}
    assert half.revisions.get(number=1).data == HALF


def test_editing_a_case_keeps_its_other_columns(admin_client):
    case = stored("cases", "bond", CASE)
    edit(admin_client, case, **{"column-expected": '{"agents": []}'})
    assert case.revision.data == CASE | {"expected": {"agents": []}}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"reference": "def half(n):\n    return n // 2 if n > 3 else m"}, "NameError"),
        ({"inputs": "half(4)"}, "No input tells rival 1"),
        ({"inputs": "half(4"}, "never closed"),
    ],
)
def test_what_fails_is_shown_and_nothing_is_saved(admin_client, half, changes, words):
    assert words in edit(admin_client, half, **changes).text
    assert half.revisions.count() == 1


@pytest.mark.parametrize(("theirs", "words"), [({"critical": "on"}, "now critical"), ({"category": "new"}, "edited")])
def test_saving_does_not_undo_an_edit_from_another_tab(admin_client, half, theirs, words):
    url = f"{LIST}{half.pk}/change/"
    mine = open_form(admin_client, url) | {"split": "held-out"}
    edit(admin_client, half, **theirs)
    state = half.seen_state()
    assert words in admin_client.post(url, mine, follow=True).text
    half.refresh_from_db()
    assert half.seen_state() == state


def test_a_problem_that_the_optimizer_saw_stays_in_training(admin_client, half):
    Problem.objects.update(seen_by_optimizer=True)
    assert "already seen it" in edit(admin_client, half, split="held-out").text


def test_adding_a_problem_never_replaces_one(admin_client, half):
    assert "?set=functions" in admin_client.get(f"{LIST}add/").text
    form = {"name": "half", "split": "train", "reference": "def one():\n    return 1", "inputs": "one()"}
    assert "already has a problem" in admin_client.post(f"{LIST}add/?set=functions", form).text
    admin_client.post(f"{LIST}add/?set=functions", form | {"name": "one"})
    assert ProblemRevision.objects.get(problem__name="one").data["inputs"] == ["one()"]


def test_searching_filtering_and_retiring(admin_client, half):
    stored("cases", "bond", CASE)

    def listed(query):
        return [problem.name for problem in admin_client.get(f"{LIST}?{query}").context["cl"].result_list]

    assert (listed("category=maths"), listed("category=art")) == (["half", "bond"], [])
    assert listed("q=agents") == ["bond"]
    assert listed(f"problem_set__id__exact={half.problem_set_id}&revision__split__exact=train") == ["half"]
    admin_client.post(LIST, {"action": "retire", "_selected_action": half.pk})
    assert listed("retired__exact=1") == ["half"]
    assert not ProblemSet.objects.get(name="functions").current_revisions().exists()
    admin_client.post(f"{LIST}{half.pk}/delete/", {"post": "yes"})
    admin_client.post(LIST, {"action": "delete_selected", "_selected_action": half.pk, "post": "yes"})
    assert listed("") == ["half", "bond"]


def import_after_preview(client, file, **fields):
    preview = client.post(f"{LIST}import/", {"file": file, **fields})
    sent = {"held": preview.context["form"].held.key, "apply": button_value(preview, "apply")}
    return client.post(f"{LIST}import/", fields | sent)


def test_import_applies_only_what_was_previewed(admin_client):
    preview = admin_client.post(f"{LIST}import/", {"file": SimpleUploadedFile("a.csv", b"q\nhi\n"), "set_name": "a"})
    sent = {"held": preview.context["form"].held.key, "apply": button_value(preview, "apply")}
    assert "Nothing is imported yet" in admin_client.post(f"{LIST}import/", sent | {"set_name": "b"}).text
    assert not ProblemSet.objects.exists()
    ProblemSet.objects.create(name="a", kind="cases")
    assert "Nothing is imported yet" in admin_client.post(f"{LIST}import/", sent | {"set_name": "a"}).text


def test_a_case_with_a_capital_in_a_key_can_be_saved(admin_client):
    case = stored("cases", "bond", {"userName": "James", "expected": "7"})
    edit(admin_client, case, **{"column-expected": "8"})
    assert case.revision.data == {"userName": "James", "expected": "8"}


def test_importing_a_gzipped_file_in_the_format_of_humaneval(admin_client):
    record = {
        "task_id": "HumanEval/0",
        "entry_point": "double",
        "prompt": 'def double(n):\n    """Twice n."""\n',
        "canonical_solution": "    return 2 * n\n",
        "test": "def check(candidate):\n    assert candidate(2) == 4\n",
    }
    file = SimpleUploadedFile("HumanEval.jsonl.gz", gzip.compress(json.dumps(record).encode()))
    assert "1 added" in import_after_preview(admin_client, file, set_name="public").text
    assert ProblemRevision.objects.get().data["inputs"] == ["double(2)"]


def test_a_refused_import_names_its_cause(admin_client):
    file = SimpleUploadedFile("cases.xlsx", b"PK")
    assert "CSV UTF-8" in admin_client.post(f"{LIST}import/", {"file": file, "set_name": "mine"}).text
    assert not ProblemSet.objects.exists()


def test_an_import_can_name_the_files_columns(admin_client):
    file = SimpleUploadedFile("sums.csv", b"question,target\n1+1,2\n")
    import_after_preview(admin_client, file, set_name="mine", column_expected="Target")
    assert ProblemRevision.objects.get().data == {"question": "1+1", "expected": "2"}


def test_a_list_action_applies_to_the_rows_as_they_were_listed(admin_client):
    half, bond = stored("functions", "half", HALF), stored("cases", "bond", CASE)
    form = guard_of(admin_client.get(LIST)) | {"action": "retire", "index": 0}
    stored("cases", "bond", CASE | {"code": "008"})
    stored("cases", "later", CASE | {"id": "later"})

    def retired_after(**choice):
        page = admin_client.post(LIST, form | choice, follow=True).text
        return page, list(Problem.objects.filter(retired=True))

    page, retired = retired_after(_selected_action=[half.pk, bond.pk])
    assert ("The problem has been edited." in page, retired) == (True, [])
    page, retired = retired_after(_selected_action=half.pk, select_across=1)
    assert ("has gained or lost rows" in page, retired) == (True, [])
    assert retired_after(_selected_action=half.pk)[1] == [half]
    form = guard_of(admin_client.get(LIST)) | {"action": "retire", "index": 0}
    assert len(retired_after(_selected_action=bond.pk, select_across=1)[1]) == 3
