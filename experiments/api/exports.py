"""Getting things out: the live prompts for an application, a patch, a summary, and trials as files."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import quote_etag
from ninja import Query, Router, Schema

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest, authorize
from experiments.api.common import Id, experiment_named
from experiments.api.iterations import iteration_numbered
from experiments.api.trials import TrialFilters
from experiments.models import Trial
from experiments.pipelines.prompts import HyperparameterValue
from experiments.providers.base import Json
from experiments.services import exports, pull_request
from experiments.views.standalone import iteration_html

router = Router(tags=["exports"], auth=api_auth.viewer)


class LiveOut(Schema):
    experiment: str
    version: int
    category: str
    templates: dict[str, str]
    hyperparameters: dict[str, HyperparameterValue]
    models: dict[str, str]
    tools: list[Json]
    request: Json


def _answers_with(content_type: str) -> dict[str, Any]:
    return {"responses": {200: {"description": "OK", "content": {content_type: {"schema": {"type": "string"}}}}}}


@router.get("/experiments/{name}/live", response={200: LiveOut, 304: None})
def get_live_prompts(request: SignedInRequest, response: HttpResponse, name: str, category: str = "") -> Any:
    """The live templates, each ending with its guidance for that category. Takes `If-None-Match`."""
    prompts = exports.live_prompts(experiment_named(name), category)
    response["ETag"] = quote_etag(prompts["etag"])
    response["Cache-Control"] = "private, no-cache"
    conditional = get_conditional_response(request, etag=response["ETag"], response=response)
    return prompts if conditional is response else conditional


@router.get("/iterations/{iteration_id}/patch", openapi_extra=_answers_with("text/x-diff"))
def get_patch(request: SignedInRequest, iteration_id: Id, real_paths: bool = False) -> HttpResponse:
    """For `git apply` in a prompts folder. One for your real files, as with a `[prompts]` table, takes an admin."""
    iteration = iteration_numbered(iteration_id)
    if pull_request.quotes_files(iteration, real_paths):
        authorize(request, "admin")
    return HttpResponse(pull_request.patch(iteration, real_paths), "text/x-diff; charset=utf-8")


@router.get("/iterations/{iteration_id}/summary", openapi_extra=_answers_with("text/markdown"))
def get_summary(request: SignedInRequest, iteration_id: Id) -> HttpResponse:
    """Markdown for a pull request."""
    return HttpResponse(pull_request.markdown_summary(iteration_numbered(iteration_id)), "text/markdown; charset=utf-8")


@router.get("/iterations/{iteration_id}/html", openapi_extra=_answers_with("text/html"))
def get_html_file(request: SignedInRequest, iteration_id: Id) -> HttpResponse:
    """One file that needs no account and no network."""
    return HttpResponse(iteration_html(iteration_numbered(iteration_id)))


@router.get("/trials.csv", openapi_extra=_answers_with("text/csv"))
def export_csv(request: SignedInRequest, filters: Query[TrialFilters]) -> StreamingHttpResponse:
    rows = exports.trials_csv(filters.apply(Trial.objects.all()))
    return StreamingHttpResponse(rows, content_type="text/csv; charset=utf-8")


@router.get("/trials.jsonl", openapi_extra=_answers_with("application/jsonl"))
def export_json_lines(request: SignedInRequest, filters: Query[TrialFilters]) -> StreamingHttpResponse:
    """With each trial's trace."""
    rows = exports.trials_jsonl(filters.apply(Trial.objects.all()))
    return StreamingHttpResponse(rows, content_type="application/jsonl; charset=utf-8")
