"""A form that is refused leads back to its page, and what was typed in it is kept."""

from django.contrib import messages
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

CSRF_FIELD, SEEN_FIELD, PAGE_FIELD = "csrfmiddlewaretoken", "guard", "guard_page"
LISTED_FIELD = "guard_listed"  # The state of the rows of a list, of which only the chosen ones matter.
NOT_TYPED = {CSRF_FIELD, SEEN_FIELD, PAGE_FIELD, LISTED_FIELD, "action", "back", "form", "start"}
UNSENT = "unsent"


def is_local(address: str) -> bool:
    return address.startswith("/") and url_has_allowed_host_and_scheme(address, None)


def page_of(request: HttpRequest) -> str:
    """Where the form was."""
    page = request.POST.get(PAGE_FIELD, "")
    return page if is_local(page) else "/"


def typed(request: HttpRequest) -> dict[str, str]:
    return {
        name: text
        for name, text in request.POST.items()
        if isinstance(text, str) and text.strip() and name not in NOT_TYPED and "password" not in name
    }


def refuse(request: HttpRequest, why: str) -> None:
    """The form may be sent again. If the view redirects, the next page has its text as `unsent`."""
    messages.error(request, why)
    vars(request)["was_refused"] = True


def unsent(request: HttpRequest) -> dict[str, str]:
    """The text of the form that was last refused. It goes to one page, and not to a live update of another."""
    is_page = request.method == "GET" and request.headers.get("Sec-Fetch-Dest", "document") == "document"
    if is_page and UNSENT not in vars(request) and hasattr(request, "session"):
        vars(request)[UNSENT] = request.session.pop(UNSENT, {})
    text: dict[str, str] = vars(request).get(UNSENT, {})
    return text


def signed_out(request: HttpRequest) -> HttpResponse:
    """The text goes into the page, since a stranger must not be able to store anything."""
    context = {"form": AuthenticationForm(), "next": page_of(request), "has_ended": True, UNSENT: typed(request)}
    return render(request, "registration/login.html", context)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in again is the usual cause, since it gives the browser a new token."""
    if PAGE_FIELD in request.POST and not request.user.is_authenticated:
        return signed_out(request)
    return render(request, "403_csrf.html", {"page": page_of(request), UNSENT: typed(request)}, status=403)
