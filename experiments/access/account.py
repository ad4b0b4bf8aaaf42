"""A person's own tokens and password."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, in_person, requires
from experiments.access.guard import acted
from experiments.access.models import Token
from experiments.access.sign_in import CAME_BY_LINK
from experiments.access.tokens import create_token, revoke, scopes_for
from experiments.errors import InputError


@requires("viewer")
@in_person
@never_cache
def tokens(request: SignedInRequest) -> HttpResponse:
    context: dict[str, Any] = {
        "tokens": request.user.tokens.filter(revoked_at=None).order_by("-pk"),
        "scopes": [Token.Scope(scope) for scope in scopes_for(request.user)],
    }
    if request.method == "POST":
        try:
            context["secret"] = create_token(request.user, request.POST.get("name", ""), request.POST.get("scope", ""))
            acted(request)
        except InputError as error:
            context["error"] = str(error)
    return render(request, "access/tokens.html", context, status=400 if "error" in context else 200)


@requires("viewer")
@in_person
@require_POST
def revoke_token(request: SignedInRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens.all(), pk=pk)
    revoke(request.user.tokens.filter(pk=pk))
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("access:tokens")


@requires("viewer")
@in_person
def password(request: SignedInRequest) -> HttpResponse:
    # A sign-in link is also the way back from a forgotten password.
    ask_for_old = request.user.has_usable_password() and CAME_BY_LINK not in request.session
    form_class = PasswordChangeForm if ask_for_old else SetPasswordForm
    form = form_class(request.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "access/password.html", {"form": form})
    update_session_auth_hash(request, form.save())
    request.session.pop(CAME_BY_LINK, None)
    messages.success(request, "Your password is set.")
    return redirect("access:tokens")
