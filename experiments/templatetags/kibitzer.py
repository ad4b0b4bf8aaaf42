"""The parts that every page shares: navigation, badges, the decision form, and figures as text."""

from datetime import datetime
from math import floor, log10
from typing import Any

from django import template
from django.template import RequestContext
from django.utils import timezone
from django.utils.html import format_html

from experiments.access.roles import has_role
from experiments.models import Decision, ReviewItem

register = template.Library()

ABSENT = "–"
# A sign goes with every colour, for those who can't tell the colours apart.
BADGES = {
    ("good", "▲"): "better gained",
    ("good", "✓"): "approved no-worse fixed converged passed agreed",
    ("bad", "▼"): "worse lost",
    ("bad", "✕"): "rejected broken failed not-converged unparseable deadlock",
    ("bad", "!"): "runtime-error conflict",
    ("warn", "◆"): "mixed disputed",
    ("warn", "!"): "incomplete stale rolled-back paused cut-off",
    ("info", "●"): "measuring running live",
    ("info", ""): "awaiting",
    ("", "="): "already-live no-gain",
}
SECTIONS = {"": "Queue", "coach": "Coach", "admin": "Problems"}
SECTIONS |= dict.fromkeys(["experiments", "new", "iterations", "runs", "trials", "work"], "Experiments")
STYLES = {word: style for style, words in BADGES.items() for word in words.split()}


@register.inclusion_tag("partials/badge.html")
def badge(word: str) -> dict[str, str]:
    """A verdict, a state or a trial's status."""
    word = word.lower().replace("_", "-")
    tone, sign = STYLES.get(word, ("", ""))
    return {"tone": tone, "sign": sign, "label": word.replace("-", " ").capitalize()}


@register.simple_tag(takes_context=True)
def navigation(context: RequestContext) -> list[tuple[str, str, bool]]:
    links = {"Queue": "/", "Experiments": "/experiments/", "Coach": "/coach/"}
    if has_role(context["user"], "admin"):
        links["Problems"] = "/admin/experiments/problem/"
    section = context.request.path.split("/")[1]
    current = SECTIONS.get(section)
    return [(label, url, label == current) for label, url in links.items()]


@register.inclusion_tag("partials/decision.html", takes_context=True)
def decision_form(context: RequestContext, item: ReviewItem, stack_size: int = 1) -> dict[str, Any]:
    return {
        "item": item,
        "can_review": context["can_review"],
        "stack_size": stack_size,
        "decision": Decision.objects.filter(item=item).select_related("by").first(),
        "draft": context["unsent"].get("reason", ""),
    }


@register.inclusion_tag("partials/comments.html")
def comments(item: ReviewItem) -> dict[str, Any]:
    return {"comments": item.comments.select_related("by").order_by("id")}


@register.filter
def count(value: int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else ABSENT


@register.filter
def figure(value: float | None, sign: str = "") -> str:
    """Three decimals for small figures and fewer for large ones. What wasn't measured is a dash, never a zero."""
    if not isinstance(value, int | float):
        return ABSENT
    decimals = 3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0
    return f"{value:{sign if round(value, decimals) else ''}z,.{decimals}f}".replace("-", "−")


@register.filter
def signed(value: float | None) -> str:
    return figure(value, "+")


@register.filter
def fine(value: float | None, sign: str = "") -> str:
    """For a metric, whose whole scale may lie below three decimals, as dollars or millions of tokens do."""
    if not isinstance(value, int | float) or not 1e-9 < abs(value) < 0.001:
        return figure(value, sign)
    return f"{value:{sign}.{1 - floor(log10(abs(value)))}f}".replace("-", "−")


@register.filter
def brief(value: float | None) -> str:
    return figure(value) if not isinstance(value, int | float) or abs(value) >= 10 else f"{value:z.2f}"


@register.filter
def plain(value: float) -> str:
    return figure(value) if abs(value) >= 1000 else f"{value:.3g}".replace("-", "−")


@register.filter
def split(text: str) -> list[str]:
    return text.split()


@register.filter
def words(slug: str) -> str:
    return slug.replace("-", " ")


@register.filter
def money(value: float | None) -> str:
    if not isinstance(value, int | float):
        return "unknown"
    if 0 < value < 0.01:
        return f"${value:.4f}" if value >= 0.0001 else "under $0.0001"
    return f"${value:,.2f}"


@register.filter
def saving(dollars: float) -> str:
    """Below zero where a prefix was written to the cache and hardly read."""
    return "–" if not dollars else money(dollars) if dollars > 0 else f"{money(-dollars)} lost"


@register.filter
def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}s"
    return f"{seconds:.0f} s"


@register.filter
def ago(moment: datetime) -> str:
    """Relative, since the server doesn't know the reader's time zone."""
    seconds = (timezone.now() - moment).total_seconds()
    words = f"in {duration(-seconds)}" if seconds < -1 else "just now" if seconds < 120 else f"{duration(seconds)} ago"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S %Z}", words
    )
