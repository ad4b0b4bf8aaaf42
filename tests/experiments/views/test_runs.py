from experiments.models import Run
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.experiments import change_scoring, get_experiment
from experiments.services.limits import Limits
from tests.experiments.views.reading import text_of
from tests.quiz import live_spec, make_quiz, measured, run, saying


def test_a_paused_run_shows_every_planned_trial_and_no_partial_score(quiz, viewer_client):
    work = run(quiz, seeds=2, max_trials=20)
    page = viewer_client.get(work.runs.get().get_absolute_url())
    assert page.text.count('<a class="waiting"') == 20
    assert "Trials finished 20 of 40 planned" in text_of(page)
    assert work.message in text_of(page)
    assert all(tally.levels is None for _, tally in page.context["rows"])
    assert "Train correctness" not in text_of(page)


def test_a_score_that_seeds_do_not_move_has_no_interval_of_no_width(transactional_db, mock, viewer_client):
    work = run(make_quiz(size=100), seeds=3)
    assert "10% steady between seeds" in text_of(viewer_client.get(work.experiment.get_absolute_url()))


def test_an_unknown_price_is_never_zero(transactional_db, mock, viewer_client):
    work = run(make_quiz(model="openai:home-made", size=4))
    trial = work.trials.first()
    for row in (work, work.runs.get(), work.experiment, trial):
        text = text_of(viewer_client.get(row.get_absolute_url()))
        assert "unknown" in text
        assert "$0.00" not in text
    assert len(viewer_client.get(f"/runs/{work.runs.get().pk}/trials.csv").getvalue().splitlines()) == 5


def test_two_runs_side_by_side_with_falls_first(quiz, viewer_client):
    measured(quiz, saying(quiz, "Think twice"))
    plain, better = (Run.objects.get(purpose=purpose) for purpose in ("baseline", "candidate"))
    rows = viewer_client.get(f"/runs/compare/?a={better.pk}&b={plain.pk}").context["rows"]
    assert [row.change for row in rows] == [-1] * 10 + [0] * 10

    simulated = run(make_quiz("other", "practice", size=2)).runs.get()
    assert "Not comparable" in text_of(viewer_client.get(f"/runs/compare/?a={plain.pk}&b={simulated.pk}"))
    for query in ("", "a=x&b=1", f"a={10**30}&b=1"):
        assert viewer_client.get(f"/runs/compare/?{query}").status_code == 404


def test_a_few_more_tokens_are_no_clear_fall(quiz, viewer_client):
    change_scoring(quiz, {"correctness": 1, "mtok": -0.1}, 0)
    quiz = get_experiment("quiz")
    finish(start.compare(quiz, live_spec(quiz), saying(quiz, "Some idle words."), Limits(), seeds=2).work)
    plain, wordy = (Run.objects.get(purpose=purpose) for purpose in ("baseline", "candidate"))
    page = viewer_client.get(f"/runs/compare/?a={plain.pk}&b={wordy.pk}")
    assert all(row.change < 0 for row in page.context["rows"])
    assert "▼" not in page.text


def test_a_large_comparison_opens_on_the_cases_that_flipped(quiz, viewer_client, monkeypatch):
    monkeypatch.setattr("experiments.views.run_comparison.MAX_SORTED_PROBLEMS", 5)
    finish(start.compare(quiz, saying(quiz, "Think"), live_spec(quiz), Limits(), seeds=1).work)
    before, after = Run.objects.order_by("id")
    rows = viewer_client.get(f"/runs/compare/?a={before.pk}&b={after.pk}").context["rows"]
    assert [row.change for row in rows] == [-1] * 5 + [0] * 15
