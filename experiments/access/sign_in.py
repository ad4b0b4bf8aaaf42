from datetime import timedelta
from typing import Any

from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from experiments.access.models import SignInAttempt, SignInLink, hashed

CAME_BY_LINK = "came_by_link"
ATTEMPT_LIMIT = 5
ATTEMPT_MINUTES = 15


class ThrottledForm(AuthenticationForm):
    """Counts by account, not by address, which a proxy hides. A sign-in link still works for one that is shut."""

    def clean(self) -> dict[str, Any]:
        account = hashed(self.cleaned_data.get("username", ""))
        SignInAttempt.objects.filter(made_at__lt=timezone.now() - timedelta(minutes=ATTEMPT_MINUTES)).delete()
        # Recorded before the password is tried, so that parallel guesses count too.
        attempt = SignInAttempt.objects.create(account=account)
        attempts = SignInAttempt.objects.filter(account=account)
        if attempts.count() > ATTEMPT_LIMIT:
            attempt.delete()
            message = f"Too many attempts. Wait {ATTEMPT_MINUTES} minutes, or use a sign-in link."
            raise ValidationError(message, code="throttled")
        cleaned = super().clean()
        if self.user_cache is not None:
            attempts.delete()
        return cleaned


class PasswordSignIn(LoginView):
    form_class = ThrottledForm

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", "throttled"):
            response.status_code = 429
            response["Retry-After"] = ATTEMPT_MINUTES * 60
        return response


@require_GET
@never_cache
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := SignInLink.redeem(secret):
        login(request, user)
        request.session[CAME_BY_LINK] = True
    elif not request.user.is_authenticated:
        return render(request, "access/spent_link.html", status=403)
    return redirect("/")
