import logging
from collections.abc import Callable

from django.conf import settings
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
UNAVAILABLE = "The database, the disk or the sandbox has failed. The log of `kibitzer serve` says which."


class Safeguards:
    """What holds for every request: the content security policy, and no crash on a NUL or a machine's fault."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = _refuse_malformed(request) or self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if (cause := explain(error)) is None:
            return None
        logging.getLogger(__name__).error(cause)  # It may name the database's host, and anyone can get here.
        return _denied(request, 503, UNAVAILABLE)


def _refuse_malformed(request: HttpRequest) -> HttpResponse | None:
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):  # PostgreSQL would fail the query.
        return _denied(request, 400, "The address holds a NUL.")
    if "HTTP_TRANSFER_ENCODING" in request.META:  # Django would read the body as empty.
        return _denied(request, 411, "Send the body with a Content-Length, not in chunks.")
    # Django would spool a file of any size to disk.
    limit = MAX_BYTES if request.content_type == "multipart/form-data" else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if int(request.META.get("CONTENT_LENGTH") or 0) > limit:
        return _denied(request, 413, f"The request is over the limit of {limit // MEGABYTE} MB.")
    return None


def _denied(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    return HttpResponse(render_to_string("access/denied.html", {"message": message}), status=status)
