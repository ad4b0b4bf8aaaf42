from types import SimpleNamespace

import pytest

from experiments.charts import Axes, trade_off

ITERATION = SimpleNamespace(parent="v1", candidate="v2", weights={"a": {"weight": 2}, "<b>": {"weight": -0.1}})


def chart(a_before=0.5):
    metrics = {
        "a": {"before": a_before, "change": 0.1, "low": 0.05, "high": 0.2},
        "<b>": {"before": 300, "change": 20, "low": None, "high": None},
    }
    figure = trade_off(ITERATION, {"metrics": metrics}, Axes.among(metrics, {"x": "unknown"}))
    return figure["layout"], {trace["name"]: trace for trace in figure["data"]}


def test_m_is_equal_along_the_line_and_higher_in_the_shade():
    _, traces = chart()
    gains = [
        2 * (y - 0.5) - 0.1 * (x - 300) for x, y in zip(traces["Higher M"]["x"], traces["Higher M"]["y"], strict=True)
    ]
    assert gains[:2] == pytest.approx([0, 0])
    assert min(gains[2:]) > 0
    assert traces["Equal M"]["x"] == traces["Higher M"]["x"][:2]


def test_the_bar_is_the_interval_and_a_name_stays_text():
    layout, traces = chart()
    bar = traces["Candidate, v2"]["error_y"]
    assert bar["arrayminus"] + bar["array"] == pytest.approx([0.05, 0.1])
    assert layout["xaxis"]["title"]["text"] == "&lt;b&gt;"


def test_an_unknown_level_is_drawn_as_a_change():
    layout, traces = chart(a_before=None)
    assert layout["yaxis"]["title"]["text"] == "change in a"
    assert traces["Candidate, v2"]["y"] == [0.1]
