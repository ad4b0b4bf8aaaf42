from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from experiments.access.guard import admit_form
from experiments.access.refusals import PAGE_FIELD, signed_out
from experiments.access.roles import Role, has_role, includes
from experiments.access.tokens import bearer_secret, find_token

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


class SignedInRequest(HttpRequest):
    """What a view behind `requires` receives."""

    user: User


def authorize(request: HttpRequest, role: Role) -> User | None:
    """The caller, by token or else by session: None if unknown, PermissionDenied if known and not allowed."""
    scope = "admin"
    if (secret := bearer_secret(request)) is not None:
        token = find_token(secret)
        if token is None:
            return None
        request.user, scope = token.user, token.scope
    if not isinstance(request.user, User):
        return None
    if not has_role(request.user, role):
        raise PermissionDenied(f"This needs the {role} role.")
    if not includes(scope, role):
        raise PermissionDenied(f"This needs a token with the {role} scope.")
    return request.user


def requires(role: Role) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if authorize(request, role):
                return admit_form(request) or view(request, *args, **kwargs)
            if PAGE_FIELD in request.POST:
                return signed_out(request)
            if request.path.startswith("/api/") and "text/html" not in request.headers.get("Accept", ""):
                return JsonResponse({"detail": "Unauthorized"}, status=401)
            return redirect_to_login(request.get_full_path())

        vars(guarded)["required_role"] = role
        return cast(View, guarded)

    return decorate


def in_person(view: View) -> View:
    """For pages that hand out access: otherwise a token could mint a stronger one, or outlive its revocation."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if bearer_secret(request) is not None:
            raise PermissionDenied("This page takes a sign-in, not a token.")
        return view(request, *args, **kwargs)

    return cast(View, guarded)
