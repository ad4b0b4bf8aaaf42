import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.template.loader import render_to_string

from kibitzer_site.faults import explain

# Plotly writes inline styles, so those are allowed. Scripts come from our own files only.
POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
UNAVAILABLE = "The database is unreachable or the disk is full. The log of `kibitzer serve` says which."


class Safeguards:
    """What holds for every request: the content security policy, and no crash on a NUL or a machine's fault."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        # PostgreSQL fails a query that holds a NUL.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            response: HttpResponseBase = _refusal(request, 400, "The address holds a NUL.")
        else:
            response = self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if (cause := explain(error)) is None:
            return None
        logging.getLogger(__name__).error(cause)  # It may name the database's host, and anyone can get here.
        return _refusal(request, 503, UNAVAILABLE)


def _refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    return HttpResponse(render_to_string(f"{status}.html", {"message": message}), status=status)
