from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from experiments.access.refusals import is_local, refuse
from experiments.errors import InputError
from experiments.models import Experiment, Trial, Work


def experiment_named(name: str) -> Experiment:
    return get_object_or_404(Experiment.objects.select_related("live", "problem_set"), name=name)


def paged(request: HttpRequest, rows: "QuerySet[Any, Any] | Sequence[Any]", size: int = 40) -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get("page"))


def back_or(request: HttpRequest, otherwise: Experiment | Trial | Work) -> HttpResponse:
    """To the page of this site that the form came from."""
    back = request.POST.get("back", "")
    return redirect(back if is_local(back) else otherwise)


def number_in(request: HttpRequest, key: str) -> int | None:
    try:
        number: int | None = forms.IntegerField(required=False).clean(request.GET.get(key))
    except forms.ValidationError:
        raise Http404 from None
    return number


@contextmanager
def errors_on(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """A service's error goes on the form, which is shown again with all that was typed."""
    try:
        yield
    except InputError as error:
        form.add_error(error.field if error.field in form.fields else field, str(error))


@contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        refuse(request, str(error))
