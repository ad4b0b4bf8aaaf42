"""A search on its campaign's page, and its edits on the iteration's."""

from typing import Any

from django import template
from django.template import RequestContext

from experiments.charts import course_of_search
from experiments.metric import Metric, Scale
from experiments.models import Iteration, Search, Work
from experiments.models.experiments import as_metrics
from experiments.optimizer.changes import place
from experiments.planning.search import state_of
from experiments.planning.search_verdict import result_of
from experiments.verdicts import ACCEPTED

register = template.Library()

LATEST_IDEAS = 100
MARKS = Scale("marks", Metric(1.0))


@register.inclusion_tag("experiments/partials/search.html")
def search_progress(work: Work) -> dict[str, Any]:
    search, scale = Search.objects.filter(campaign=work).first(), Scale.of(as_metrics(work.weights))
    state = state_of(search) if search else None
    lineage = state.lineage() if state else []
    iteration = work.iterations.select_related("measurement").first()
    context = {"work": work, "scale": scale, "figure": course_of_search(lineage, scale)}
    if state is None:
        return context
    ideas = [
        {"idea": idea, "parts": _parts(idea.edit.as_dict()), "fate": state.fate_of(number)}
        for number, idea in list(enumerate(state.ideas))[: -LATEST_IDEAS - 1 : -1]
    ]
    lines = [(each, scale.level(each.score)) for each in lineage]
    return context | {"lineage": lines, "ideas": ideas, "tried": len(state.ideas), **_gains(iteration, scale)}


@register.inclusion_tag("experiments/iteration/edits.html", takes_context=True)
def search_edits(context: RequestContext, iteration: Iteration) -> dict[str, Any]:
    scale, item = Scale.of(iteration.metrics), iteration.item
    edits = [
        entry | {"parts": _parts(entry["edit"]), "elsewhere": _side_effect(entry.get("interval_elsewhere"))}
        for entry in iteration.edits or ()
    ]
    can_leave_out = len(edits) > 1 and context.get("can_review") and item and item.state == item.State.AWAITING
    own = {"iteration": iteration, "item": item, "edits": edits, "can_leave_out": can_leave_out}
    return {str(name): value for name, value in context.flatten().items()} | own | _gains(iteration, scale)


def _side_effect(interval: list[float] | None) -> str:
    if not interval:
        return ""
    low, high = interval
    finding = "seemed to do harm" if high < 0 else "seemed to help" if low > 0 else "showed no effect beyond noise"
    return f"{finding} (95% interval: {MARKS.change(low, unit=False)} to {MARKS.change(high)})"


def _gains(iteration: Iteration | None, scale: Scale) -> dict[str, Any]:
    """The gain that counts, and apart from it the one on the problems that chose the change."""
    measurement = iteration.measurement if iteration else None
    if not (iteration and iteration.edits and measurement and (result := result_of(measurement.report))):
        return {}
    search = Search.objects.filter(campaign=iteration.work_id).first()
    rechecked = len(iteration.policy.get("rechecked", ()))
    low, high = result["low"], result["high"]
    interval = None if None in (low, high) else f"{scale.change(low, unit=False)} to {scale.change(high)}"
    found = {
        "result": result | {"problems": measurement.report["overall"]["problems"] - rechecked},
        "training": search and state_of(search).training_gain(),
    }
    return {"rechecked": rechecked, "interval": interval, "is_better": measurement.verdict == ACCEPTED} | {
        name: {"change": scale.change(gain["change"]), "problems": gain["problems"]}
        | ({} if gain["before"] is None else {end: scale.level(gain[end]) for end in ("before", "after")})
        for name, gain in found.items()
        if gain
    }


def _parts(edit: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each place, with its text before and after."""
    texts = [(place(each["name"], each["category"]), each["passage"], each["wording"]) for each in edit["patches"]]
    return texts + [(f"hyperparameter {name}", "", str(value)) for name, value in edit["settings"].items()]
