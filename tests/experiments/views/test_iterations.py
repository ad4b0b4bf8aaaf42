import json
from dataclasses import replace

from experiments.models import Iteration, Measurement, ReviewItem, Work
from experiments.runner.foreground import finish
from experiments.services import control, start
from experiments.services.limits import Limits
from experiments.services.review import decide
from tests.experiments.views.reading import button_value, text_of
from tests.quiz import PLAIN, live_spec, measured, saying


def test_a_verdict_with_its_evidence(quiz, viewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice <script>x</script>"))
    page = viewer_client.get(iteration.get_absolute_url())
    text = text_of(page)
    assert iteration.measurement.sentence in text
    assert "correctness 50% → 100%" in text
    assert "<ins>Think twice &lt;script&gt;x&lt;/script&gt;</ins>" in page.text
    assert "Simulated" not in text
    assert "It takes a reviewer" in text
    assert "Its correctness 50% in iteration 1" in text_of(viewer_client.get(quiz.get_absolute_url()))

    gained = iteration.measurement.problems.get(rank=0)
    before, after = text_of(viewer_client.get(f"/iterations/{iteration.pk}/problems/{gained.revision_id}/")).split(
        "After:"
    )
    assert f"correctness 0% over {gained.row['baseline_trials']} seed" in before
    assert f"correctness 100% over {gained.row['candidate_trials']} seed" in after
    assert "It gave no idea" in before
    assert "✓ passes correctness" in after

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
    assert "Change in" not in text
    assert "Approve" not in text

    control.cancel(iteration.work)
    text = text_of(reviewer_client.get(iteration.get_absolute_url()))
    assert "Change in correctness – not measured in full" in text
    assert "Planned trials are missing" in text

    address = f"/iterations/{iteration.pk}/measure-again/"
    page = reviewer_client.post(address)
    assert "Estimate. About" in text_of(page)
    assert Work.objects.count() == 1
    reviewer_client.post(address, {"budget": "3", "start": button_value(page, "start")})
    assert "of a $3.00 budget" in text_of(reviewer_client.get(iteration.get_absolute_url()))


def test_a_stale_iteration_offers_reapplying_in_place_of_approval(quiz, admin_client):
    iteration = measured(quiz, saying(quiz, "Think twice"))
    admin_client.post("/experiments/quiz/scoring/", {"weight-correctness": 2, "weight-mtok": 0, "tolerated_breaks": 1})
    page = admin_client.get(iteration.get_absolute_url())
    assert "It can’t be approved" in text_of(page)
    assert 'value="approve"' not in page.text

    address = f"/iterations/{iteration.pk}/reapply/"
    page = admin_client.post(address)
    assert "Estimate. About" in text_of(page)
    assert "<ins>Think twice</ins>" in page.text
    assert Iteration.objects.count() == 1

    response = admin_client.post(address, {"budget": "2", "start": button_value(page, "start")})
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


def test_reapplying_what_conflicts_marks_it_and_spends_nothing(quiz, reviewer, reviewer_client):
    edits = [replace(live_spec(quiz), templates={"user": f"{advice}: {PLAIN}"}) for advice in ("Think", "Think twice")]
    loser, winner = (measured(quiz, edit) for edit in edits)
    decide(winner.item, reviewer, approve=True, reason="")
    page = reviewer_client.post(f"/iterations/{loser.pk}/reapply/", follow=True)
    assert "Make the change by hand" in text_of(page)
    assert ReviewItem.objects.get(iteration=loser).state == "conflict"
    assert Work.objects.count() == 2


def test_a_scoped_change_with_no_baseline_and_a_metric_of_any_name(quiz, viewer_client):
    iteration = measured(quiz, replace(live_spec(quiz), guidance={"hard": {"user": "Think twice"}}))

    def renamed(data):
        return json.loads(json.dumps(data).replace("correctness", "items").replace("mtok", "<b>two  words"))

    Iteration.objects.update(weights=renamed(iteration.weights | {"mtok": {"weight": -1}}))
    Measurement.objects.update(report=renamed(iteration.measurement.report))
    page = viewer_client.get(iteration.get_absolute_url())
    assert "items – – +0.500" in text_of(page)
    assert "<b>two words – – +0.0000" in text_of(page)
    assert "only the change is known" in text_of(page)
    assert '<option value="&lt;b&gt;two  words"' in page.text


def test_before_and_after_gives_the_verdicts_figures_not_those_of_every_trial(quiz, viewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice"))
    result = iteration.measurement.problems.get(rank=0)
    result.row["baseline_trials"], result.row["score"]["before"] = 1, 0.25
    result.save()
    page = viewer_client.get(f"/iterations/{iteration.pk}/problems/{result.revision_id}/")
    assert "correctness 25% over 1 seed that the verdict counts" in text_of(page)
