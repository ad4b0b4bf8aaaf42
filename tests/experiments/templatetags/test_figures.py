import pytest

from experiments.metric import Metric
from experiments.templatetags.evidence import tone
from experiments.templatetags.kibitzer import figure, fine, money, signed


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (figure, None, "–"),
        (figure, 0, "0.000"),
        (figure, 12345.6, "12,346"),
        (signed, 0.0314, "+0.031"),
        (signed, -0.5, "−0.500"),
        (signed, -1e-9, "0.000"),
        (money, None, "unknown"),
        (money, 0.004, "$0.0040"),
        (money, 0.00001, "under $0.0001"),
        (fine, -0.0000391, "−0.000039"),
        (fine, 1e-17, "0.000"),
    ],
)
def test_figures(show, value, text):
    assert show(value) == text


def test_noise_is_grey_and_a_rising_cost_is_bad():
    rise = {"low": 0.1, "high": 0.3}
    assert (tone(rise), tone(rise, Metric(-1))) == ("good", "bad")
    assert tone({"low": -0.1, "high": 0.3}) == tone({"low": None, "high": None}) == tone(None) == "muted"
