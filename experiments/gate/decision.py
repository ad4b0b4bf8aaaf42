from collections.abc import Sequence

import numpy as np

from experiments.gate.evidence import SIDES, Evidence, Plan, Policy, Trials, Verdict
from experiments.gate.report import Change, Group, HeldOut, Report, Row, Tally
from experiments.gate.score import Weights
from experiments.gate.table import tabulate


def decide(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Plan | Report:
    """The next trials to run, or the verdict."""
    seeds = policy.seeds or 5
    wanted = tuple(
        Trials(p.name, side, seeds - len(getattr(p, side)))
        for p in evidence
        for side in SIDES[:2]
        if p.touched and len(getattr(p, side)) < seeds
    )
    if wanted and not policy.missing:
        return Plan(wanted)
    arms, weights = tabulate([[getattr(p, side) for p in evidence] for side in SIDES], weights)
    b, c = arms[0].moments(), arms[1].moments()
    touched = np.array([p.touched for p in evidence], dtype=bool)
    held = np.array([p.held_out for p in evidence], dtype=bool)
    delta = (c.mean - b.mean) * touched[:, None]
    noise = (b.variance / np.maximum(b.n, 1) + c.variance / np.maximum(c.n, 1)) * touched[:, None]

    def group(rows: list[int]) -> Group:
        def change(k: int) -> Change:
            d, reach = float(delta[rows, k].mean()), float(1.96 * noise[rows, k].sum() ** 0.5 / len(rows))
            before = float(b.mean[rows, k].mean()) if b.n[rows, k].all() else None
            return Change(
                before=before, after=None if before is None else before + d, change=d, low=d - reach, high=d + reach
            )

        return Group(score=change(0), metrics={n: change(k) for k, n in enumerate(weights, 1)}, problems=len(rows))

    def where(mask: list[bool]) -> Group | None:
        return group([i for i, keep in enumerate(mask) if keep]) if any(mask) and not policy.missing else None

    fell = (b.mean[:, 1:] - c.mean[:, 1:] > 0.7) & [m.is_quality for m in weights.values()]
    broken = [p.name for p, f in zip(evidence, fell.any(axis=1) & touched, strict=True) if f]
    d, reach = delta[:, 0].sum(), 1.96 * noise[:, 0].sum() ** 0.5
    held_group = where(list(held)) if (held & touched).any() else None
    passed = bool(delta[held, 0].mean() >= -policy.held_out_limit) if held_group else None
    verdict: Verdict = "no-gain"
    if policy.missing:
        verdict = "incomplete"
    elif d > 0 and broken:
        verdict = "mixed"
    elif d > reach and passed is not False:
        verdict = "better"
    elif d < -reach:
        verdict = "worse"
    overall = where([True] * len(evidence))
    rows = [
        Row(
            name=p.name,
            category=p.category,
            held_out=p.held_out,
            status="broken" if p.name in broken else "unchanged",
            baseline_trials=len(p.baseline),
            candidate_trials=len(p.candidate),
            score=g["score"],
            metrics=g["metrics"],
        )
        for i, p in enumerate(evidence)
        for g in [group([i])]
    ]
    sentence = f"M changed by {d / max(1, len(evidence)):+.3f}."
    return Report(
        verdict,
        bool(d - reach >= -policy.margin * len(evidence)) and not broken and not policy.missing,
        sentence,
        f"The verdict is {verdict}.",
        broken,
        [],
        [],
        [],
        None,
        overall,
        {"train": where(list(~held)), "held-out": where(list(held))},
        {n: where([p.category == n for p in evidence]) for n in sorted({p.category for p in evidence})},
        {n: m.weight * (overall["metrics"][n]["change"] or 0.0) for n, m in weights.items()} if overall else None,
        HeldOut(
            parent=held_group["score"] if held_group else None, live=None, limit=policy.held_out_limit, passed=passed
        ),
        None,
        {s: Tally(finished=len(a.crashed), crashed=int(a.crashed.sum())) for s, a in zip(SIDES, arms, strict=True)},
        policy.missing,
        rows,
    )
