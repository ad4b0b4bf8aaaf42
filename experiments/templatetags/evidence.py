"""Measurements as they are drawn in tables."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join

from experiments.metric import Metric, Scale
from experiments.models import Iteration, Trial
from experiments.models.experiments import as_metrics
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.templatetags.kibitzer import ABSENT

register = template.Library()

Change = Mapping[str, float | None]
CELLS = {
    Trial.State.PENDING: ("waiting", ""),
    Trial.State.LEASED: ("running", "•"),
    Trial.State.CANCELLED: ("cancelled", "–"),
}


@register.filter
def get(mapping: Mapping[str, Any] | None, key: str) -> Any:
    """A metric may have any name, even `items`, which a dotted look-up would misread."""
    return mapping.get(key) if mapping else None


@register.filter
def scale_of(weights: Mapping[str, Mapping[str, Any]]) -> Scale:
    """From weights as they are stored."""
    return Scale.of(as_metrics(weights))


@register.filter
def level(score: object, scale: Scale) -> str:
    return scale.level(score) if isinstance(score, int | float) else ABSENT


@register.filter
def over_seeds(score: Mapping[str, float], scale: Scale) -> str:
    return scale.over_seeds(score["low"], score["high"])


@register.filter
def before_and_after(change: Mapping[str, float], scale: Scale) -> tuple[str, str]:
    """With a decimal where a change would otherwise read "76% → 76%"."""
    before, after = change["before"], change["after"]
    if scale.is_share and scale.level(before) == scale.level(after) and abs(scale.value(after - before)) >= 0.001:
        return f"{scale.value(before):.1%}", f"{scale.value(after):.1%}"
    return scale.level(before), scale.level(after)


@register.filter
def moved(score: object, scale: Scale) -> str:
    return scale.change(score) if isinstance(score, int | float) else ABSENT


@register.filter
def span(change: Change | None, scale: Scale) -> str:
    """The interval of a change in the score."""
    if not change or change["low"] is None or change["high"] is None:
        return "no interval"
    return f"{scale.change(change['low'], unit=False)} to {scale.change(change['high'])}"


@register.simple_tag
def one_metric(iteration: Iteration) -> str:
    """For a list, where a sentence such as "No gain shown" gives no level."""
    scale, measurement = Scale.of(iteration.metrics), iteration.measurement
    if not scale.metric or not measurement or measurement.score is None or measurement.change is None:
        return ""
    levels = before_and_after({"before": measurement.score - measurement.change, "after": measurement.score}, scale)
    return f"· {scale.name} {' → '.join(levels)}"


@register.filter
def tone(change: Change | None, metric: Metric | None = None) -> str:
    """Grey unless the interval leaves out zero."""
    low, high = (change["low"], change["high"]) if change else (None, None)
    if low is None or high is None or low <= 0 <= high or (metric and not metric.weight):
        return "muted"
    return "good" if (low > 0) == (metric.is_quality if metric else True) else "bad"


@register.filter
def reach(changes: Sequence[Change]) -> float:
    """How far from zero a column of intervals is drawn. A very wide one runs off it, so as not to squash the rest."""
    points, ends = (
        max((abs(change[key] or 0) for change in changes for key in keys), default=0.0)
        for keys in (["change"], ["change", "low", "high"])
    )
    return min(ends, 2 * points) or ends


@register.inclusion_tag("experiments/partials/interval.html")
def interval(change: Change | None, reach: float, scale: Scale) -> dict[str, Any]:
    if not change or change["change"] is None:
        return {}
    middle = change["change"]
    ends = (middle if end is None else end for end in (change["low"], middle, change["high"]))
    low, dot, high = (f"{max(-5, min(105, 50 + 46 * end / (reach or 1))):.1f}%" for end in ends)
    return {"change": change, "scale": scale, "low": low, "dot": dot, "high": high}


@register.simple_tag
def bar(value: float, among: Mapping[str, float]) -> str:
    """The style of a bar that runs left or right from the middle."""
    width = 50 * abs(value) / (max(map(abs, among.values())) or 1)
    return f"margin-left: {50 - width if value < 0 else 50:.1f}%; width: {width:.1f}%"


@register.simple_tag
def cells(
    trials: Iterable[Any],
    weights: Mapping[str, Metric],
    address: str = "/trials/{}/",
    chosen: int = 0,
    counted: Container[int] | None = None,
) -> str:
    """One square a trial. Written here, not in a template, because a page has a thousand of them."""
    quality = {name: metric for name, metric in weights.items() if metric.is_quality}
    rows = []
    for trial in trials:
        look, sign = CELLS.get(trial.state) or _result(trial, quality)
        words = [f"Seed {trial.seed}: {trial.status.lower().replace('_', ' ') or look}"]
        words += [f"{name} {trial.metrics[name]:.3g}" for name in quality if name in trial.metrics]
        if counted is not None and trial.id not in counted:
            look, words = f"{look} uncounted", [*words, "not counted in the verdict"]
        rows.append((look, address.format(trial.id), ", ".join(words), str(trial.id == chosen).lower(), sign))
    cell = '<a class="{0}" href="{1}" title="{2}" aria-label="{2}" aria-current="{3}">{4}</a>'
    return format_html('<div class="cells">{}</div>', format_html_join("", cell, rows))


def _result(trial: Any, quality: Mapping[str, Metric]) -> tuple[str, str]:
    if trial.status == RUNTIME_ERROR:
        return "crashed", "!"
    values = [(trial.metrics.get(name, metric.low), metric) for name, metric in quality.items()]
    if all(value >= metric.high for value, metric in values):
        return "full", "✓"
    return ("failed", "✕") if any(value <= metric.low for value, metric in values) else ("partial", "◐")
