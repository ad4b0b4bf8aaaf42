from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from experiments.access.decorators import authorize
from experiments.models.work import DEFAULT_BUDGET, DEFAULT_MAX_TOKENS, DEFAULT_UNPRICED_TRIALS
from experiments.services.limits import Limits

DEFAULTS = {"budget": DEFAULT_BUDGET, "max_tokens": DEFAULT_MAX_TOKENS, "max_trials": DEFAULT_UNPRICED_TRIALS}


def allowed(request: HttpRequest, limits: Limits) -> Limits:
    """A reviewer's proposal may spend up to the default limits. More takes an admin."""
    if any(value > DEFAULTS[name] for name, value in limits.given().items() if name in DEFAULTS):
        try:
            authorize(request, "admin")
        except PermissionDenied:
            raise PermissionDenied("Only an admin can raise a limit above its default.") from None
    return limits
