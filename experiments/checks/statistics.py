"""How a classifier's labels, and a judge's grades, stand against the right ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any

Z = 1.959964
RESAMPLES = 4000


def label_scores(weights: Mapping[tuple[str, str], float]) -> dict[str, Any]:
    """From the weight of each pair of expected and given label. An empty given label is an answer that gave none."""
    expected: dict[str, float] = defaultdict(float)
    given: dict[str, float] = defaultdict(float)
    for (wanted, label), weight in weights.items():
        expected[wanted] += weight
        given[label] += weight
    labels = sorted(expected.keys() | given.keys() - {""}, key=_natural)
    rows: list[dict[str, Any]] = []
    for label in labels:
        right, cases, calls = weights.get((label, label), 0.0), expected.get(label, 0.0), given.get(label, 0.0)
        rows.append(
            {
                "label": label,
                "cases": round(cases, 6),
                "precision": right / calls if calls else None,
                "recall": right / cases if cases else None,
                "f1": 2 * right / (cases + calls) if cases else None,
                "given": {other: round(weight, 6) for (wanted, other), weight in weights.items() if wanted == label},
            }
        )
    f1s = [row["f1"] for row in rows if row["f1"] is not None]
    return {"labels": rows, "macro_f1": sum(f1s) / len(f1s)}


def agreement(pairs: Iterable[tuple[bool, bool]]) -> dict[str, Any]:
    """From whether the person, and whether the judge, passed each answer. Intervals are at 95%."""
    counts = Counter(pairs)
    total = counts.total()
    return {
        "graded": total,
        "agreed": _share(counts[True, True] + counts[False, False], total),
        "wrongly_passed": _share(counts[False, True], counts[False, True] + counts[False, False]),
        "wrongly_failed": _share(counts[True, False], counts[True, False] + counts[True, True]),
        "kappa": _kappa_with_interval(counts),
    }


def _share(count: int, total: int) -> dict[str, Any]:
    """With Wilson's interval, which stays wide where a few answers all agree."""
    if not total:
        return {"count": 0, "of": 0, "share": None, "low": None, "high": None}
    middle = (count + Z**2 / 2) / (total + Z**2)
    margin = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    low, high = max(middle - margin, 0.0), min(middle + margin, 1.0)
    return {"count": count, "of": total, "share": count / total, "low": low, "high": high}


def _kappa_with_interval(counts: Counter[tuple[bool, bool]]) -> dict[str, float] | None:
    """Cohen's kappa. The interval is Jeffreys's, since the usual one has no width when all grades agree."""
    cells = [counts[person, judge] for person in (True, False) for judge in (True, False)]
    if (value := _kappa(*cells)) is None:
        return None
    random = Random(0)
    draws = sorted(_kappa(*(random.gammavariate(cell + 0.5, 1) for cell in cells)) or 0.0 for _ in range(RESAMPLES))
    tail = RESAMPLES // 40
    return {"value": value, "low": min(draws[tail], value), "high": max(draws[-tail - 1], value)}


def _kappa(both: float, only_person: float, only_judge: float, neither: float) -> float | None:
    chance = (both + only_person) * (only_person + neither) + (both + only_judge) * (only_judge + neither)
    return 2 * (both * neither - only_person * only_judge) / chance if chance else None


def _natural(label: str) -> tuple[int, str]:
    return len(label) if label.isdecimal() else 0, label.casefold()
