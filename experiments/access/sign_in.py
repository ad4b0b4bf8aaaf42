import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from experiments.access.models import SignInAttempt, SignInLink, hashed
from experiments.access.roles import role_of

CAME_BY_LINK = "came_by_link"
KNOWN_COOKIE = "kibitzer_known"
KNOWN_FOR = timedelta(days=365)
ATTEMPT_LIMIT = 5
ACCOUNT_LIMIT = 30  # From all addresses together.
ATTEMPT_MINUTES = 15


class ThrottledForm(AuthenticationForm):
    """Wrong guesses shut out their own address. A browser that has signed in before has a count to itself."""

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        name = self.cleaned_data.get("username", "")
        browser = self.request.get_signed_cookie(KNOWN_COOKIE, "", salt=hashed(name), max_age=KNOWN_FOR)
        account, source = hashed(f"{browser} {name}"), "" if browser else hashed(_address(self.request))
        SignInAttempt.objects.filter(made_at__lt=timezone.now() - timedelta(minutes=ATTEMPT_MINUTES)).delete()
        # Recorded before the password is tried, so that parallel guesses count too.
        attempt = SignInAttempt.objects.create(account=account, source=source)
        attempts = SignInAttempt.objects.filter(account=account)
        if attempts.filter(source=source).count() > ATTEMPT_LIMIT or attempts.count() > ACCOUNT_LIMIT:
            attempt.delete()
            message = f"Too many attempts. Wait {ATTEMPT_MINUTES} minutes, or use a sign-in link."
            raise ValidationError(message, code="throttled")
        cleaned = super().clean()
        if self.user_cache is not None:
            attempts.filter(source=source).delete()
        return cleaned


def _address(request: HttpRequest) -> str:
    """Behind a proxy, the last one that it forwards: the caller may have written the others."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return forwarded.rpartition(",")[2].strip() or str(request.META.get("REMOTE_ADDR"))


def _know_browser(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    response.set_signed_cookie(
        KNOWN_COOKIE,
        secrets.token_hex(16),
        salt=hashed(request.user.get_username()),
        max_age=KNOWN_FOR,
        httponly=True,
        samesite="Lax",
        secure=settings.SESSION_COOKIE_SECURE,
    )
    return response


class PasswordSignIn(LoginView):
    form_class = ThrottledForm

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return _know_browser(self.request, super().form_valid(form))

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", "throttled"):
            response.status_code = 429
            response["Retry-After"] = ATTEMPT_MINUTES * 60
        return response


@require_http_methods(["GET", "POST"])
@never_cache
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    link = SignInLink.usable().filter(digest=hashed(secret)).first()
    if link and request.user.is_authenticated and request.user != link.user and request.method == "GET":
        return render(request, "access/other_person.html", {"invited": link.user})
    if link and link.redeem():
        login(request, link.user)
        request.session[CAME_BY_LINK] = True
        messages.info(request, f"You are signed in as {link.user}, with the {role_of(link.user)} role.")
        return _know_browser(request, redirect("/"))
    if not request.user.is_authenticated:
        return render(request, "access/spent_link.html", status=403)
    messages.info(request, f"That link no longer works. You are still signed in as {request.user}.")
    return redirect("/")
