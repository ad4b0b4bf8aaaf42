import pytest

from experiments.planning.drift import Reported, replaced_models


@pytest.mark.parametrize(
    ("trials", "replaced"),
    [
        pytest.param("x1a1 x2a1 y1b2 y2b2", {"x": "y"}, id="since the baseline was run"),
        pytest.param("x1a1 x1b1 y1a1 y1b1", {"x": "y"}, id="during the work"),
        pytest.param("x1a1 z2a1 y1b2 z2b2", {"x": "y"}, id="one of two"),
        pytest.param("x1a1 x1b1 y2a1 y2b1", {}, id="chosen by the case"),
        pytest.param("y1b2 y2b2 x1a2 x2a2", {}, id="chosen by the version"),
        pytest.param("x1a1 y1a1 x1a1 y1b1", {}, id="chosen by chance"),
    ],
)
def test_a_programs_model_is_replaced_only_when_another_takes_over(trials, replaced):
    """A trial is four letters: its model, problem, fingerprint and work."""
    reported = [Reported(model, 0, *rest) for model, *rest in trials.split()]
    assert replaced_models(reported) == replaced
