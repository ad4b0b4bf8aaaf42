"""The root of the API: its routers, its documentation page, and how an error looks."""

import json
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Any

import orjson
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.openapi.docs import DocsBase
from ninja.parser import Parser

from coach.api import router as coach_router
from experiments.access import api_auth
from experiments.access.decorators import requires
from experiments.access.guard import AlreadyAnswered
from experiments.api import router as experiments_router
from experiments.errors import Conflict, InputError

STATUSES = {InputError: 400, PermissionDenied: 403, Conflict: 409}


class LocalSwagger(DocsBase):
    """ninja's own page would load from a CDN, since ninja is not an installed app."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        options = {"url": self.get_openapi_url(api, kwargs), "deepLinking": True, "validatorUrl": None}
        context = {"api": api, "swagger_settings": json.dumps(options), "add_csrf": True}
        return render(request, "ninja/swagger.html", context)


class StrictJson(Parser):
    """orjson refuses NaN, half a surrogate pair and endless nesting, none of which a database would take."""

    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        body: dict[str, Any] = orjson.loads(request.body)
        return body


def refusing_unknown_keys(view: Any) -> Callable[..., Any]:
    """`?verdit=worse` must not quietly mean every verdict."""
    queries = [model for model in view._ninja_operation.models if model.__ninja_param_source__ == "query"]
    known = sorted(key for model in queries for key in model.__ninja_flatten_map__)

    @wraps(view)
    def checked(request: HttpRequest, **values: Any) -> Any:
        if unknown := [key for key in request.GET if key not in known]:
            takes = f"It takes {', '.join(known)}." if known else "It takes none."
            message = f"This operation has no such query key. {takes}"
            raise ValidationError(
                [{"type": "extra_forbidden", "loc": ["query", key], "msg": message} for key in unknown]
            )
        return view(request, **values)

    return checked


def build_api() -> NinjaAPI:
    api = NinjaAPI(
        title="Kibitzer",
        version=version("kibitzer-site"),
        description="Send `Authorization: Bearer TOKEN`. `kibitzer token NAME` prints one. A write is carried out once "
        "for each `Idempotency-Key` header, and only if the `seen` value in its `Kibitzer-Seen` header still holds.",
        urls_namespace="api",
        auth=api_auth.admin,  # For an operation that names no role.
        parser=StrictJson(),
        docs=LocalSwagger(),
        docs_decorator=requires("viewer"),
    )
    api.add_decorator(refusing_unknown_keys)
    api.add_router("", experiments_router)
    api.add_router("/coach", coach_router)

    def refuse(request: HttpRequest, error: Any) -> HttpResponse:
        status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
        return api.create_response(request, {"detail": str(error)}, status=status)

    def repeat(request: HttpRequest, repeated: Any) -> HttpResponse:
        response: HttpResponse = repeated.response
        return response

    for kind in STATUSES:
        api.add_exception_handler(kind, refuse)
    api.add_exception_handler(AlreadyAnswered, repeat)
    return api


api = build_api()
