import pytest

from experiments.errors import InputError
from experiments.models import ProblemRevision
from experiments.problems.problem import ProblemFile
from experiments.services.problems import import_problems, save_problem, set_retired
from tests.quiz import case, measured, saying

pytestmark = pytest.mark.django_db


def load(*specs, **options):
    return import_problems("set", ProblemFile("cases", list(specs)), **options)


def names(problem_set, edition=None):
    problem_set.refresh_from_db()
    return [revision.problem.name for revision in problem_set.revisions_at(edition or problem_set.edition)]


def test_importing_twice_adds_nothing():
    load(case(1), case(2))
    again = load(case(2), case(1))
    assert (again.imported, again.added, again.changed, again.problem_set.edition) == (2, 0, 0, 1)
    assert ProblemRevision.objects.count() == 2


def test_an_edit_leaves_the_old_revision_as_it_was():
    problem_set = load(case(1)).problem_set
    problem = save_problem(problem_set, case(1, data={"question": "other", "expected": "x"}))
    assert [revision.data["question"] for revision in problem.revisions.order_by("number")] == ["riddle #1#", "other"]
    assert problem.revision.number == 2 and problem_set.revisions_at(1).get().number == 1


def test_a_refused_import_changes_nothing():
    problem_set = load(case(1)).problem_set
    with pytest.raises(InputError, match="NUL"):
        load(case(2), case(3, data={"question": "\0"}))
    assert names(problem_set) == ["case-1"]


def test_a_retired_problem_stays_out_until_it_is_brought_back():
    problem_set = load(case(1), case(2)).problem_set
    set_retired(problem_set.problems.filter(name="case-1"), True)
    load(case(1, category="moved"))
    assert names(problem_set) == ["case-2"] and names(problem_set, edition=1) == ["case-1", "case-2"]
    set_retired(problem_set.problems.all(), False)
    assert names(problem_set) == ["case-1", "case-2"]


def test_mirroring_a_file_retires_what_it_lacks_and_keeps_splits():
    load(case(1, split="held-out"), case(2), mirror=True)
    done = load(case(1, split=None), case(3), mirror=True)
    assert (done.added, done.changed, done.retired) == (1, 0, 1)
    assert done.problem_set.current_revisions().first().split == "held-out"


def test_a_set_that_is_put_back_is_the_same_edition_and_every_other_still_reads_as_it_did():
    problem_set = load(case(1), case(2), mirror=True).problem_set
    states = [
        [case(1)],
        [case(1), case(2)],
        [case(2, category="new")],
        [case(1), case(2)],
        [case(3), case(1)],
        [case(1)],
    ]
    seen = []
    for specs in states:
        problem_set = load(*specs, mirror=True).problem_set
        seen.append((problem_set.edition, list(problem_set.current_revisions())))
        assert {revision.spec().name: revision.category for revision in seen[-1][1]} == {
            s.name: s.category for s in specs
        }
        assert all(revision == revision.problem.revision for revision in seen[-1][1])
    assert [edition for edition, _ in seen] == [2, 1, 3, 1, 4, 2]
    assert all(list(problem_set.revisions_at(edition)) == revisions for edition, revisions in seen)
    assert ProblemRevision.objects.count() == 4


@pytest.mark.django_db(transaction=True)
def test_a_verdict_stands_again_when_its_cases_are_put_back(quiz):
    item = measured(quiz, saying(quiz, "Think twice")).item
    problems = quiz.problem_set.problems.filter(name="case-1")
    for change, put_back in [
        (lambda: set_retired(problems, True), lambda: set_retired(problems, False)),
        (
            lambda: save_problem(quiz.problem_set, case(1, category="new")),
            lambda: save_problem(quiz.problem_set, case(1)),
        ),
    ]:
        change()
        item.refresh_from_db()
        assert item.state == item.State.STALE
        put_back()
        item.refresh_from_db()
        assert item.state == item.State.AWAITING
        assert problems.get().revision.trials.exists()
