"""The gate's one entry point, and the rules for trials that are missing or crashed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from experiments.gate.evidence import SIDES, Evidence, Plan, Policy, Trials
from experiments.gate.ledger import Ledger, Waiting
from experiments.gate.report import Report
from experiments.gate.reporting import write_report
from experiments.gate.rule import Outcome, judge
from experiments.gate.score import Weights


def decide(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Plan | Report:
    """The next trials to run, or the verdict. The same evidence always gets the same answer."""
    ledger = Ledger.of(evidence, weights, policy)
    if policy.missing:
        ledger.used.update({side: arm.counts for side, arm in ledger.arms.items()})
        return write_report(evidence, ledger, Outcome.plain(ledger, "incomplete", no_worse=False))
    try:
        outcome = judge(ledger)
        if _hangs_on_crashes(ledger, outcome):
            outcome = replace(outcome, verdict="incomplete", no_worse=False)
    except Waiting as waiting:
        return Plan(
            tuple(
                Trials(evidence[row].name, side, int(waiting.more[side][row]))
                for side in SIDES
                for row in np.flatnonzero(waiting.more[side]).tolist()
            )
        )
    return write_report(evidence, ledger, outcome)


def _hangs_on_crashes(ledger: Ledger, outcome: Outcome) -> bool:
    """Judges again without one side's isolated crashes, then the other's, so that the two can't cancel.

    That takes a fresh seed in place of each. If it crashes too, the crash is no longer isolated, and stands.
    """
    for excused in (ledger.excusing("baseline", "live"), ledger.excusing("candidate")):
        if excused is not None:
            other = judge(excused)
            if other.verdict != outcome.verdict:
                return True
            if ledger.policy.require == "no-worse" and other.no_worse != outcome.no_worse:
                return True
    return False
