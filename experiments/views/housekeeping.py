"""The page on which an experiment or a problem set is renamed, archived or deleted."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import Experiment, ProblemSet
from experiments.services import housekeeping
from experiments.services.housekeeping import Kept
from experiments.views.common import errors_as_messages, errors_on, experiment_named


class RenameForm(forms.Form):
    name = forms.CharField(label="New name", max_length=100)


class DeleteForm(forms.Form):
    confirmation = forms.CharField(label="Type its name to confirm", widget=forms.TextInput({"autocomplete": "off"}))


@requires("admin")
def experiment(request: SignedInRequest, name: str) -> HttpResponse:
    return _manage(request, experiment_named(name), "experiments")


@requires("admin")
def problem_set(request: SignedInRequest, pk: int) -> HttpResponse:
    return _manage(request, get_object_or_404(ProblemSet, pk=pk), "admin:experiments_problemset_changelist")


def _manage(request: SignedInRequest, row: Kept, its_list: str) -> HttpResponse:
    action = request.POST.get("action")
    renaming = RenameForm(request.POST if action == "rename" else None, initial={"name": row.name})
    deleting = DeleteForm(request.POST if action == "delete" else None)
    if action in ("archive", "restore"):
        with errors_as_messages(request):
            housekeeping.change(row, archived=action == "archive")
            messages.success(request, f"{row} is {action}d.")
        return redirect(request.path)
    if renaming.is_valid():
        with errors_on(renaming, "name"):
            housekeeping.change(row, name=renaming.cleaned_data["name"])
            messages.success(request, f"It is now called {row}.")
            return redirect(reverse("manage", args=[row.name]) if isinstance(row, Experiment) else request.path)
        row.refresh_from_db()
    if deleting.is_valid() and deleting.cleaned_data["confirmation"] != row.name:
        deleting.add_error("confirmation", f"Its name is {row}.")
    elif deleting.is_valid():
        with errors_on(deleting, "confirmation"):
            housekeeping.delete(row)
            messages.success(request, f"{row} is deleted.")
            return redirect(its_list)
    kind = "experiment" if isinstance(row, Experiment) else "set"
    context = {kind: row, "row": row, "renaming": renaming, "deleting": deleting, "all": housekeeping.describe(row)}
    return render(request, f"experiments/manage/{kind}.html", context)
