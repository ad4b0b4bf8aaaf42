from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import InputError
from experiments.models import ReviewItem
from experiments.review import decisions


@requires("reviewer")
@require_POST
def decide(request: SignedInRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(ReviewItem, pk=pk)
    action, reason = request.POST.get("action"), request.POST.get("reason", "")
    try:
        if action == "comment":
            decisions.comment(item, request.user, reason)
            return redirect(f"{item.url}#comments")
        decision = decisions.decide(item, request.user, approve=action == "approve", reason=reason)
    except InputError as error:
        messages.error(request, str(error))
        request.session[f"draft-{item.pk}"] = reason
        return redirect(item)
    messages.success(request, f"You {decision} “{item.title}”.")
    return redirect(ReviewItem.objects.awaiting_decision().first() or "/")
