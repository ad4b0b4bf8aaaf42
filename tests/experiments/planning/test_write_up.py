"""The story of the original witness loop, on the simulated model and the shipped gate."""

from dataclasses import replace

import pytest

from experiments.practice.advice import CALLING, COMPACT, DISCRIMINATE
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.control import cancel
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.review import decide
from tests.quiz import live_spec, make_quiz, measured, saying

ADVICE = {"writer": f"{DISCRIMINATE}\n{COMPACT}", "resolver": COMPACT}


def appended(spec, advice):
    return replace(
        spec, templates=spec.templates | {name: f"{spec.templates[name]}\n\n{advice[name]}" for name in advice}
    )


def test_a_fix_then_a_trade_then_the_same_advice_in_scope(transactional_db, reviewer):
    experiment = create_experiment("write-up")

    first = measured(experiment, appended(live_spec(experiment), {"writer": CALLING}))
    assert first.measurement.verdict == "better"
    assert {"identity", "mean"} <= set(first.measurement.report["gained"])
    decide(first.item, reviewer, approve=True)

    second = measured(experiment, appended(live_spec(experiment), ADVICE))
    assert second.measurement.verdict == "mixed"
    assert set(second.measurement.report["broken"]) == {"chunk", "percentile"}
    assert "chunk" in second.measurement.sentence and "percentile" in second.measurement.sentence

    third = measured(experiment, replace(live_spec(experiment), guidance={"ambiguous": ADVICE}))
    assert third.measurement.verdict == "better"
    assert third.work.trials.values("revision").distinct().count() == 5
    assert third.item.simulated


@pytest.mark.usefixtures("transactional_db", "mock")
def test_27_of_32_traces_get_no_verdict():
    experiment = make_quiz(size=16)
    limits = Limits(max_trials=27)
    iteration = start.compare(experiment, live_spec(experiment), saying(experiment, "Think twice"), limits, seeds=1)
    work = finish(iteration.work)
    assert (work.trials_done, work.trials_planned) == (27, 32)
    assert not iteration.measurements.exists()

    cancel(work)
    measurement = iteration.measurements.get()
    assert (measurement.verdict, measurement.report["missing"], measurement.score) == ("incomplete", 5, None)
