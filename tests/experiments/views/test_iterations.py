from experiments.models import Iteration
from experiments.scheduler.foreground import finish
from experiments.services import control, start
from experiments.services.limits import Limits
from tests.experiments.views.reading import text_of
from tests.quiz import measured, saying


def test_a_verdict_with_its_evidence(quiz, viewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice <script>x</script>"))
    page = viewer_client.get(iteration.get_absolute_url())
    text = text_of(page)
    assert iteration.measurement.sentence in text
    assert "Change in M +0.500" in text
    assert "correctness 0.500 1.000 +0.500" in text
    assert "<ins>Think twice &lt;script&gt;x&lt;/script&gt;</ins>" in page.text
    assert "Simulated" not in text
    assert "It takes a reviewer" in text

    gained = iteration.measurement.problems.get(rank=0)
    before, after = text_of(viewer_client.get(f"/iterations/{iteration.pk}/problems/{gained.revision_id}/")).split(
        "After:"
    )
    assert "It gave no idea" in before
    assert "It passes the check" in after

    assert "+Think twice" in viewer_client.get(f"/iterations/{iteration.pk}/change.patch").text
    assert "better" in viewer_client.get(f"/iterations/{iteration.pk}/summary.md").text.lower()
    exported = viewer_client.get(f"/iterations/{iteration.pk}/trials.jsonl").getvalue()
    assert len(exported.splitlines()) == iteration.measurement.planned_trials


def test_no_score_is_shown_while_trials_are_missing(quiz, reviewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice"), max_trials=7)
    text = text_of(reviewer_client.get(iteration.get_absolute_url()))
    assert "No verdict yet" in text
    assert "Paused." in text
    assert (
        sum(side["finished"] for side in reviewer_client.get(iteration.get_absolute_url()).context["counts"].values())
        == 7
    )
    assert "Change in M" not in text
    assert "Approve" not in text

    control.cancel(iteration.work)
    text = text_of(reviewer_client.get(iteration.get_absolute_url()))
    assert "Change in M – not measured in full" in text
    assert "Planned trials are missing" in text

    reviewer_client.post(f"/iterations/{iteration.pk}/measure-again/", {"budget": "3"})
    assert "of a $3.00 budget" in text_of(reviewer_client.get(iteration.get_absolute_url()))


def test_a_stale_iteration_offers_reapplying_in_place_of_approval(quiz, admin_client):
    iteration = measured(quiz, saying(quiz, "Think twice"))
    admin_client.post("/experiments/quiz/scoring/", {"weight-correctness": 2, "weight-mtok": 0, "tolerated_breaks": 1})
    page = admin_client.get(iteration.get_absolute_url())
    assert "It can’t be approved" in text_of(page)
    assert 'value="approve"' not in page.text

    response = admin_client.post(f"/iterations/{iteration.pk}/reapply/", {"budget": "2"})
    again = Iteration.objects.get(reapplies=iteration)
    assert response.url == again.get_absolute_url()
    assert (again.work.budget, again.metrics["correctness"].weight, again.experiment.tolerated_breaks) == (2, 2, 1)


def test_a_comparison_of_unchanged_prompts_has_a_page_and_no_decision(quiz, reviewer_client):
    spec = quiz.live_version.spec
    iteration = start.compare(quiz, spec, spec, Limits(), require="no-worse")
    finish(iteration.work)
    text = text_of(reviewer_client.get(iteration.get_absolute_url()))
    assert "The two versions are the same" in text
    assert "Reject" not in text
