"""From trials to a verdict, with crashes scored as they stand."""

from dataclasses import dataclass

import numpy as np

from experiments.gate.breaks import intolerable, look_for_breaks
from experiments.gate.difference import blind_variance
from experiments.gate.evidence import Verdict
from experiments.gate.gain import RACE, Look, looks, schedule, survives_race
from experiments.gate.held_out import contests, held_out_holds
from experiments.gate.ledger import Ledger
from experiments.gate.score import TINY, Floats, Mask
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
    ledger.need()  # the choosing seeds
    look = _last_look(ledger)
    passing = look.gain or (look.no_worse and ledger.policy.require == "no-worse")
    broken = look_for_breaks(ledger, passing)
    if broken.any() and (ledger.measured != ledger.touched).any():
        # A person will weigh this trade, and needs all of it.
        ledger.need(1 * ledger.touched, 1 * ledger.touched)
        broken = look_for_breaks(ledger, passing)
    blocked = intolerable(ledger, broken)

    quality = ledger.terms > 0
    moved = _shown_to_move(ledger, ledger.measured)
    # A tolerated break is not held against its metric either.
    fallen = quality & (_shown_to_move(ledger, ledger.measured & (blocked | ~broken.any(axis=1)))[1:] < 0)
    traded = blocked or bool(fallen.any() and ledger.difference().total()[0] > TINY)
    held_out_failed = passing and not traded and not held_out_holds(ledger)
    no_worse = look.no_worse and not traded and not held_out_failed and (passing or not contests(ledger))

    verdict: Verdict
    if look.gain:
        verdict = "mixed" if traded or held_out_failed else "better"
    elif moved[0] < 0 and not no_worse and not (blocked and (moved[1:][quality] > 0).any()):
        verdict = "worse"
    else:
        verdict = "mixed" if traded else "no-gain"
    return Outcome(verdict, no_worse, broken, fallen, held_out_failed)


def _last_look(ledger: Ledger) -> Look:
    look = Look(gain=False, no_worse=False, hopeless=True)
    if survives_race(ledger):
        for look in looks(ledger):
            if look.hopeless or look.gain or (look.no_worse and ledger.policy.require == "no-worse"):
                break
            if intolerable(ledger, look_for_breaks(ledger, passing=False)):
                break
    return look


def _shown_to_move(ledger: Ledger, rows: Mask) -> Floats:
    """For M and each metric over these problems: 1 if shown to rise, -1 if shown to fall, else 0."""
    change = ledger.difference().change[rows].sum(axis=0)
    noise = np.sqrt(blind_variance(ledger.seen("baseline"), ledger.seen("candidate"))[rows].sum(axis=0))
    chances = max(len(schedule(ledger)) + len(RACE) * ledger.races, 2)  # the looks at which we might have stopped
    moved: Floats = np.sign(change) * (np.abs(change) > normal_quantile(ledger.policy.alpha / chances) * noise + TINY)
    return moved
