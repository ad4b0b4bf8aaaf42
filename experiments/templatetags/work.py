"""Work as it is going."""

from typing import Any

from django import template
from django.template import RequestContext

from experiments.models import Work
from experiments.models.work import DEFAULT_UNPRICED_TRIALS
from experiments.planning.fingerprints import environment_digest
from experiments.scheduler import leases
from experiments.services import control

register = template.Library()


@register.filter
def standing(work: Work) -> str:
    """Its state, or `cut-off`: a command started it and is gone, and no worker with the same keys took it over."""
    if work.state != Work.State.RUNNING or not work.environment:
        return work.state
    is_held = any(lease.machine != leases.this_machine() or leases._is_alive(lease) for lease in work.leases.all())
    return work.state if is_held else "cut-off"


@register.inclusion_tag("experiments/partials/progress.html", takes_context=True)
def work_progress(context: RequestContext, work: Work) -> dict[str, Any]:
    return {
        "work": work,
        "state": standing(work),
        "needs_its_command": work.environment and work.environment != environment_digest(work),
        "most_unpriced_trials": DEFAULT_UNPRICED_TRIALS,
        "remaining": control.remaining(work),
        "back": context.request.get_full_path(),
        "can_review": context["can_review"],
        "can_admin": context["can_admin"],
    }
