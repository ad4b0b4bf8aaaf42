"""Work as it is going."""

from typing import Any

from django import template
from django.template import RequestContext

from experiments.models import Work
from experiments.models.work import DEFAULT_UNPRICED_TRIALS
from experiments.runner.leases import environment_digest
from experiments.runner.limits import still_at_limit
from experiments.services import control

register = template.Library()
register.filter(control.standing)


@register.inclusion_tag("experiments/partials/standing.html")
def live_standing(work: Work) -> dict[str, Any]:
    """For a heading above the progress, with which it must agree."""
    return {"work": work}


@register.inclusion_tag("experiments/partials/progress.html", takes_context=True)
def work_progress(context: RequestContext, work: Work) -> dict[str, Any]:
    return {
        "work": work,
        "state": control.standing(work),
        "waiting_for": control.waiting_for(work),
        "needs_its_command": work.environment and work.environment != environment_digest(work),
        "needs_higher_limits": lambda: work.pause == Work.Pause.LIMIT or still_at_limit(work),
        "most_unpriced_trials": DEFAULT_UNPRICED_TRIALS,
        "remaining": control.remaining(work),
        "back": context.request.get_full_path(),
        "can_review": context["can_review"],
        "can_admin": context["can_admin"],
    }
