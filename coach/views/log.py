from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from coach import log
from coach.views.filters import LogFilter
from experiments.access.decorators import requires
from experiments.views.common import paged


@requires("viewer")
def suggestion_log(request: HttpRequest) -> HttpResponse:
    form = LogFilter(request)
    page = paged(request, log.suggestions(**form.chosen).prefetch_related("project"))
    return render(request, "coach/log.html", {"form": form, "page": page})
