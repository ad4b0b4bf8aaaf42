import csv
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from statistics import mean

import pytest
from django.utils import timezone

from experiments.models import Trial
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.control import cancel
from experiments.services.exports import trials_csv, trials_of
from experiments.services.limits import Limits
from experiments.services.problems import save_problem
from tests.mock_model import MockModel, prompt_of
from tests.quiz import SIZE, answer, case, live_spec, make_quiz, measured, run, saying


def baseline(iteration):
    return set(iteration.runs.get(purpose="baseline").trials.all())


def opened(quiz, advice="Think"):
    return start.propose(quiz, saying(quiz, advice), "", None, Limits())


def test_each_run_takes_new_seeds(quiz, mock):
    run(quiz, 2), run(quiz, 1)
    assert sorted(quiz.trials.filter(revision__problem__name="case-0").values_list("seed", flat=True)) == [1, 2, 3]
    assert mock.count == 3 * SIZE


def test_a_run_serves_as_the_baseline_except_for_an_edited_problem(quiz):
    earlier = set(run(quiz, 2).trials.exclude(revision__problem__name="case-1"))
    save_problem(quiz.problem_set, case(1, data={"question": "new #1#", "expected": "answer-1"}))
    assert baseline(opened(quiz)) == earlier


def test_scoped_guidance_runs_only_its_problems_against_a_fresh_baseline(quiz):
    earlier = run(quiz, 2)
    iteration = measured(quiz, replace(live_spec(quiz), guidance={"hard": {"user": "Think twice"}}))

    assert iteration.measurement.verdict == "better"
    assert iteration.measurement.change == quiz.metrics["correctness"].weight / 2
    assert set(iteration.work.trials.values_list("revision__category", flat=True)) == {"hard"}
    assert not baseline(iteration) & set(earlier.trials.filter(revision__category="hard"))


def test_old_trials_and_half_finished_batches_are_no_baseline(quiz):
    run(quiz)
    Trial.objects.update(finished_at=timezone.now() - timedelta(days=8))
    run(quiz, max_trials=5)
    assert baseline(opened(quiz)) == set()


def test_a_baseline_from_another_model_id_is_replaced(quiz):
    earlier = run(quiz, 3)
    earlier.trials.update(resolved_models={"openai:gpt-4o": "gpt-4o-older"}, metrics={"correctness": 0.0})
    iteration = measured(quiz, saying(quiz, "Please."))
    assert iteration.measurement.verdict == "no-gain"
    assert not set(iteration.measurement.trials.all()) & set(earlier.trials.all())


@pytest.mark.parametrize("spell", [range(1, 41), range(10, 50), range(1, 1000, 2)])
def test_a_bad_spell_falls_on_both_sides(transactional_db, mock, spell):
    experiment = make_quiz(size=60)
    mock.reply = lambda body: "" if mock.count in spell else "answer-" + prompt_of(body).split("#")[1]
    assert measured(experiment, saying(experiment, "Please."), concurrency=1).measurement.verdict == "no-gain"


def test_a_baseline_from_a_bad_spell_is_found_out_and_never_used_again(quiz, mock):
    mock.reply = lambda body: ""
    spoiled = set(run(quiz, 2).trials.all())
    mock.reply = answer
    measurement = measured(quiz, saying(quiz, "Please.")).measurement
    assert measurement.verdict == "no-gain" and "disagreed with fresh ones" in measurement.sentence
    assert not spoiled & set(measurement.counted.all())
    assert not spoiled & baseline(opened(quiz))


def test_the_exported_trials_reproduce_the_verdict(quiz):
    run(quiz, 4)
    iteration = measured(quiz, saying(quiz, "Think twice"))
    rows = list(csv.DictReader("".join(trials_csv(*trials_of(iteration))).splitlines()))
    assert {row["counted"] for row in rows} == {"True", "False"}
    for side, level in (("baseline", "before"), ("candidate", "after")):
        by_problem = defaultdict(list)
        for row in rows:
            if (row["side"], row["counted"]) == (side, "True"):
                by_problem[row["problem"]].append(float(row["correctness"]))
        assert mean(map(mean, by_problem.values())) == iteration.measurement.report["overall"]["score"][level]


def test_a_model_that_changes_midway_gives_no_verdict(quiz, mock):
    def reply(body):
        body["model"] = "gpt-4o-2024-08-06" if mock.count < 6 else "gpt-4o-2024-11-20"
        return answer(body)

    mock.reply = reply
    measurement = measured(quiz, saying(quiz, "Think twice"), concurrency=1).measurement
    assert measurement.verdict == "incomplete" and "gpt-4o-2024-11-20" in measurement.sentence


def test_comparing_again_costs_nothing_and_changes_nothing(quiz, mock):
    def compare():
        iteration = start.compare(quiz, live_spec(quiz), saying(quiz, "Think twice"), Limits())
        finish(iteration.work)
        return iteration.measurements.get()

    first, calls = compare(), mock.count
    second = compare()
    assert (first.verdict, second.verdict, second.new_trials, mock.count) == ("better", "better", 0, calls)
    assert first.iteration.item is None and quiz.activations.count() == 1


def test_a_cancelled_iteration_is_incomplete_and_can_be_measured_again(quiz):
    iteration = measured(quiz, saying(quiz, "Think twice"), max_trials=5)
    cancel(iteration.work)
    finish(start.measure_again(iteration, Limits()))
    assert [each.verdict for each in iteration.measurements.order_by("id")] == ["incomplete", "better"]


def test_a_baseline_from_another_server_is_replaced(quiz, monkeypatch):
    with MockModel(lambda body: "no idea") as other, monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", other.env["OPENAI_BASE_URL"])
        run(quiz, 3)
    assert measured(quiz, saying(quiz, "Please.")).measurement.verdict == "no-gain"
