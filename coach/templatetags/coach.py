from typing import Any

from django import template

from coach.models import Project
from coach.ratchet.rates import Rate, RateChange

register = template.Library()


@register.filter
def percent(rate: Rate) -> str:
    return "–" if rate.share is None else f"{rate.share:.0%}"


@register.filter
def interval(rate: Rate) -> str:
    low, high = rate.interval
    return f"{100 * low:.0f}–{high:.0%}"


@register.filter
def points(difference: RateChange) -> str:
    change, low, high = (f"{100 * value:+z.0f}" for value in (difference.change, difference.low, difference.high))
    return f"{change} points ({low} to {high})".replace("-", "−")


@register.filter
def family_name(family: str) -> str:
    return "Other models" if family == "other" else family.capitalize()


@register.filter
def cause_in_words(cause: str) -> str:
    return {"not-found": "text not found", "not-read": "file not read"}.get(cause, cause.replace("-", " "))


@register.filter
def each_of(dollars: float | None, count: int) -> float | None:
    return None if dollars is None or not count else dollars / count


@register.filter
def within(path: str, project: Project) -> str:
    return path.removeprefix(f"{project.folder}/")


@register.inclusion_tag("coach/partials/head.html", takes_context=True)
def coach_head(context: template.RequestContext, title: str, about: str) -> dict[str, Any]:
    tabs = {name: f"coach:{name.lower()}" for name in ("Sessions", "Costs", "Rules", "Log", "Projects")}
    return {"title": title, "about": about, "tabs": tabs.items(), "can_review": context.get("can_review")}
