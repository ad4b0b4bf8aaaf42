from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header

from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.models import Trial
from experiments.services import exports, pull_request
from experiments.views.common import errors_as_messages, experiment_named
from experiments.views.iterations import get_iteration
from experiments.views.runs import get_run
from experiments.views.standalone import iteration_html

TRIAL_FORMATS = {"csv": (exports.trials_csv, "text/csv"), "jsonl": (exports.trials_jsonl, "application/jsonl")}


def _headers(filename: str, content_type: str) -> dict[str, str | None]:
    return {
        "Content-Type": f"{content_type}; charset=utf-8",
        "Content-Disposition": content_disposition_header(True, filename),
    }


def _trials(
    trials: QuerySet[Trial], name: str, suffix: str, marks: exports.Marks = exports.NO_MARKS
) -> HttpResponseBase:
    write, content_type = TRIAL_FORMATS[suffix]
    return StreamingHttpResponse(write(trials, marks), headers=_headers(f"{name}-trials.{suffix}", content_type))


@requires("viewer")
def patch(request: SignedInRequest, pk: int) -> HttpResponseBase:
    iteration = get_iteration(pk)
    if pull_request.quotes_files(iteration):
        authorize(request, "admin")
    with errors_as_messages(request):
        return HttpResponse(pull_request.patch(iteration), headers=_headers(f"iteration-{pk}.patch", "text/x-diff"))
    return redirect(iteration)


@requires("viewer")
def summary(request: SignedInRequest, pk: int) -> HttpResponseBase:
    text = pull_request.markdown_summary(get_iteration(pk))
    return HttpResponse(text, headers=_headers(f"iteration-{pk}.md", "text/markdown"))


@requires("viewer")
def html_file(request: SignedInRequest, pk: int) -> HttpResponseBase:
    iteration = get_iteration(pk)
    with errors_as_messages(request):
        return HttpResponse(iteration_html(iteration), headers=_headers(f"iteration-{pk}.html", "text/html"))
    return redirect(iteration)


@requires("viewer")
def iteration_trials(request: SignedInRequest, pk: int, suffix: str) -> HttpResponseBase:
    trials, marks = exports.trials_of(get_iteration(pk))
    return _trials(trials, f"iteration-{pk}", suffix, marks)


@requires("viewer")
def run_trials(request: SignedInRequest, pk: int, suffix: str) -> HttpResponseBase:
    return _trials(get_run(pk).trials.all(), f"run-{pk}", suffix)


@requires("viewer")
def experiment_trials(request: SignedInRequest, name: str, suffix: str) -> HttpResponseBase:
    return _trials(experiment_named(name).trials.all(), name, suffix)
