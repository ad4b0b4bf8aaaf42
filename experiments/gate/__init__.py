"""Given the trials so far, the gate names the next trials to run or gives a verdict. See docs/gate.md."""

from experiments.gate.decision import decide
from experiments.gate.evidence import Evidence, Plan, Policy, Sample, Trials
from experiments.gate.forecast import Estimate, estimate
from experiments.gate.report import Report
from experiments.gate.score import trial_score, widen
from experiments.gate.summary import summarize

__all__ = [
    "Estimate",
    "Evidence",
    "Plan",
    "Policy",
    "Report",
    "Sample",
    "Trials",
    "decide",
    "estimate",
    "summarize",
    "trial_score",
    "widen",
]
