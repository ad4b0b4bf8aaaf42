"""An action applies to what the person saw, once. This holds it for every form, and for an API write that asks.

A form's CSRF token is masked anew for each page, so the same fields with the same token are the same form sent again.
"""

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone

from experiments.access.models import Submission, hashed
from experiments.access.refusals import CSRF_FIELD, PAGE_FIELD, SEEN_FIELD, UNSENT, page_of, refuse, typed, unsent
from experiments.errors import Conflict, InputError
from experiments.models.seen import expect, expecting

KEY_HEADER, SEEN_HEADER = "Idempotency-Key", "Kibitzer-Seen"
ACTED_COOKIE = "kibitzer_acted"
REMEMBERED = timedelta(days=30)
WAIT_SECONDS = 30
Response = TypeVar("Response", bound=HttpResponseBase)


def acted(request: HttpRequest) -> None:
    """For a view that changes something and then shows a page. One that redirects needn't say so."""
    vars(request)["has_acted"] = True


def template_context(request: HttpRequest) -> dict[str, Any]:
    is_redirected = request.method == "GET" and ACTED_COOKIE in request.COOKIES
    return {"after_action": is_redirected or "has_acted" in vars(request), UNSENT: unsent(request)}


class Guard:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with expecting():
            response = self.get_response(request)
        if "was_refused" in vars(request) and "Location" in response:
            request.session[UNSENT] = typed(request)
        if submission := vars(request).get("submission"):
            _finish(submission, request, response)
        elif request.method == "GET" and ACTED_COOKIE in request.COOKIES and response.status_code == 200:
            response.delete_cookie(ACTED_COOKIE)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Any lock may find that things have moved on, so a view needn't expect it."""
        return _refused(request, error) if isinstance(error, Conflict) and PAGE_FIELD in request.POST else None


class AlreadyAnswered(Exception):
    """An API write has been carried out before, and this was its answer."""

    def __init__(self, earlier: Submission) -> None:
        self.response = HttpResponse(earlier.answer, "application/json", earlier.status)
        self.response["Kibitzer-Repeated"] = "true"


def admit_form(request: HttpRequest) -> HttpResponse | None:
    """The answer to a form that must not be carried out, or None."""
    if request.method != "POST" or CSRF_FIELD not in request.POST:
        return None
    try:
        if earlier := _claim(request, None):
            messages.info(request, "That form had already been sent, so it was not carried out again.")
            return _mark_next_page(redirect(earlier.answer))
        if "regardless" not in request.GET:
            expect(*request.POST.get(SEEN_FIELD, "").split())
    except InputError as error:
        return _refused(request, error)
    return None


def admit_call(request: HttpRequest) -> None:
    if request.method == "GET":
        return
    if (key := request.headers.get(KEY_HEADER)) and (earlier := _claim(request, key)):
        raise AlreadyAnswered(earlier)
    if (seen := request.headers.get(SEEN_HEADER)) is not None:
        expect(*seen.replace(",", " ").split() or [seen])  # An empty header is a script's mistake.


def _refused(request: HttpRequest, error: InputError) -> HttpResponse:
    refuse(request, str(error))
    return redirect(page_of(request))


def _claim(request: HttpRequest, key: str | None) -> Submission | None:
    """The earlier submission, once it has ended, or None if this one is to be carried out."""
    Submission.objects.filter(made_at__lt=timezone.now() - REMEMBERED).delete()
    sent = _digest(request)
    key = hashed(f"{request.user.pk} {key or sent}")
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        submission, is_first = Submission.objects.get_or_create(key=key, defaults={"request": sent})
        if is_first:
            vars(request)["submission"] = submission
            return None
        if submission.request != sent:
            raise InputError(f"This {KEY_HEADER} was used for another request.")
        if submission.status:
            return submission
        time.sleep(0.1)
    raise Conflict("This was sent before, and is still under way or was cut off. See whether it took effect.")


def _finish(submission: Submission, request: HttpRequest, response: HttpResponseBase) -> None:
    """Only an action is remembered. After a preview or a refusal, the same thing may be sent again."""
    status, marks = response.status_code, vars(request)
    if _is_api(request) and status < 300 and isinstance(response, HttpResponse):
        submission.answer = response.text
    elif not _is_api(request) and ("has_acted" in marks or ("Location" in response and "was_refused" not in marks)):
        submission.answer = response.get("Location") or page_of(request)
        if "Location" in response:
            _mark_next_page(response)
    else:
        submission.delete()
        return
    submission.status = status
    submission.save()


def _mark_next_page(response: Response) -> Response:
    """Its buttons then ignore the second half of a slow double click, and its script forgets the form's draft."""
    response.set_cookie(ACTED_COOKIE, "1", max_age=60, httponly=True, samesite="Lax")
    return response


def _digest(request: HttpRequest) -> str:
    if request.content_type != "multipart/form-data" and _is_api(request):
        return hashed(f"{request.method} {request.get_full_path()} {request.body!r}")
    # Not the body, whose boundaries differ each time, nor the state that was seen, which the first one changed.
    fields = [field for field in request.POST.lists() if field[0] != SEEN_FIELD]
    files = [(name, file.name, _content(file)) for name, chosen in request.FILES.lists() for file in chosen]
    return hashed(f"{request.get_full_path()} {fields} {files}")


def _content(file: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")
