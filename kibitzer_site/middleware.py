import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.template.loader import render_to_string

from experiments.problems.files import MAX_BYTES
from experiments.problems.text import MEGABYTE
from kibitzer_site.faults import explain

# Plotly writes inline styles, so those are allowed. Scripts come from our own files only.
POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
MAX_REQUEST_BYTES = MAX_BYTES + MEGABYTE
UNAVAILABLE = "The database, the disk or the sandbox has failed. The log of `kibitzer serve` says which."


class Safeguards:
    """What holds for every request: the content security policy, and no crash on a NUL or a machine's fault."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        # PostgreSQL fails a query that holds a NUL.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            response: HttpResponseBase = _refusal(request, 400, "The address holds a NUL.")
        elif _announced_size(request) > MAX_REQUEST_BYTES:  # Django would spool a file of any size to disk.
            response = _refusal(request, 413, f"The limit on an upload is {MAX_BYTES // MEGABYTE} MB.")
        else:
            response = self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if (cause := explain(error)) is None:
            return None
        logging.getLogger(__name__).error(cause)  # It may name the database's host, and anyone can get here.
        return _refusal(request, 503, UNAVAILABLE)


def _announced_size(request: HttpRequest) -> int:
    return int(request.META.get("CONTENT_LENGTH") or 0)


def _refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    return HttpResponse(render_to_string("access/refusal.html", {"message": message}), status=status)
