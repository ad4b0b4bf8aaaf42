"""From trials to a verdict, with crashes scored as they stand."""

from dataclasses import dataclass

import numpy as np

from experiments.gate.breaks import intolerable, look_for_breaks
from experiments.gate.difference import Difference, blind_variance
from experiments.gate.evidence import Verdict
from experiments.gate.gain import RACE, Look, looks, schedule, survives_race
from experiments.gate.held_out import held_out_holds
from experiments.gate.ledger import TINY, Ledger
from experiments.gate.score import Mask
from experiments.gate.student import normal_quantile


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    no_worse: bool
    broken: Mask  # by problem and weighted metric
    fallen: Mask  # by weighted metric
    held_out_failed: bool = False

    @classmethod
    def plain(cls, ledger: Ledger, verdict: Verdict, no_worse: bool) -> "Outcome":
        shape = len(ledger.touched), len(ledger.terms)
        return cls(verdict, no_worse, np.zeros(shape, dtype=bool), np.zeros(shape[1], dtype=bool))


def judge(ledger: Ledger) -> Outcome:
    """Raises Waiting when it needs more trials."""
    if not ledger.touched.any():
        return Outcome.plain(ledger, "no-gain", no_worse=True)
    ledger.need()
    wants_gain = ledger.policy.require == "better"
    look = Look(gain=False, no_worse=False, hopeless=True)
    if survives_race(ledger):
        for look in looks(ledger):
            if look.hopeless or (look.gain if wants_gain else look.no_worse):
                break
            if intolerable(ledger, look_for_breaks(ledger, closely=False)):
                break

    passing = look.gain if wants_gain else look.no_worse
    broken = look_for_breaks(ledger, closely=passing and not ledger.large)
    if broken.any() and (ledger.measured != ledger.touched).any():
        # A person will weigh this trade, and needs all of it.
        ledger.need(1 * ledger.touched, 1 * ledger.touched)
        broken = look_for_breaks(ledger, closely=False)
    blocked = intolerable(ledger, broken)

    fallen = _shown_to_fall(ledger, ledger.measured & (blocked | ~broken.any(axis=1)))[1:] & (ledger.terms > 0)
    higher = Difference.of(ledger.seen("baseline"), ledger.seen("candidate"), ledger.measured).total()[0] > TINY
    traded = blocked or bool(higher and fallen.any())
    held_out_failed = (passing or look.gain) and not traded and not held_out_holds(ledger)
    no_worse = look.no_worse and not traded and not held_out_failed and (passing or _held_out_is_untouched(ledger))

    verdict: Verdict
    if look.gain:
        verdict = "mixed" if traded or held_out_failed else "better"
    elif not no_worse and _shown_to_fall(ledger, ledger.measured)[0]:
        verdict = "worse"
    else:
        verdict = "mixed" if traded else "no-gain"
    return Outcome(verdict, no_worse, broken, fallen, held_out_failed)


def _held_out_is_untouched(ledger: Ledger) -> bool:
    return not (ledger.held_out & (ledger.touched | ledger.live_is_neither)).any()


def _shown_to_fall(ledger: Ledger, rows: Mask) -> Mask:
    """For M and each metric, over these problems. Alpha is shared among the looks at which we might have stopped."""
    before, after = ledger.seen("baseline"), ledger.seen("candidate")
    change = Difference.of(before, after, rows).change.sum(axis=0)
    noise = np.sqrt(blind_variance(before, after)[rows].sum(axis=0))
    tests = len(schedule(ledger)) + len(RACE) * ledger.races
    shown: Mask = change < -normal_quantile(ledger.policy.alpha / max(tests, 2)) * noise - TINY
    return shown
