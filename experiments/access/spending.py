from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from experiments.access.decorators import authorize
from experiments.models.work import DEFAULT_BUDGET, DEFAULT_MAX_TOKENS, DEFAULT_UNPRICED_TRIALS
from experiments.services.limits import Limits

DEFAULTS = {"budget": DEFAULT_BUDGET, "max_tokens": DEFAULT_MAX_TOKENS, "max_trials": DEFAULT_UNPRICED_TRIALS}


def allowed(request: HttpRequest, limits: Limits) -> Limits:
    """A reviewer's proposal may spend up to the default limits. More takes an admin."""
    if any(value > DEFAULTS[name] for name, value in limits.given().items() if name in DEFAULTS):
        _needs_admin(request, "raise a limit above its default")
    if limits.concurrency is not None:  # It also holds for other people's work on the same provider.
        _needs_admin(request, "set the concurrency (calls at once)")
    return limits


def _needs_admin(request: HttpRequest, action: str) -> None:
    try:
        authorize(request, "admin")
    except PermissionDenied:
        raise PermissionDenied(f"Only an admin can {action}.") from None
