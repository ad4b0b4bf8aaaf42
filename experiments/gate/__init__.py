"""Given the trials so far, the gate names the next trials to run or gives a verdict. See docs/gate.md."""

from experiments.gate.evidence import Evidence, Plan, Policy, Sample, Wanted
from experiments.gate.forecast import Forecast, estimate
from experiments.gate.report import Report
from experiments.gate.reporting import decide
from experiments.gate.score import trial_score, widen
from experiments.gate.summary import are_apart, summarize

__all__ = [
    "Evidence",
    "Forecast",
    "Plan",
    "Policy",
    "Report",
    "Sample",
    "Wanted",
    "are_apart",
    "decide",
    "estimate",
    "summarize",
    "trial_score",
    "widen",
]
