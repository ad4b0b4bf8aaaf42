"""Changing a case from its row, making a new one from a trace, and topping up the iterations that this made stale."""

import re

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import InputError
from experiments.models import Experiment, Trial
from experiments.planning.case_index import has_cases
from experiments.problems.rows import as_text
from experiments.services import cases, top_up
from experiments.views.common import back_or, errors_as_messages, errors_on, experiment_named
from experiments.views.limit_forms import LimitsForm


def critical_field() -> forms.BooleanField:
    return forms.BooleanField(required=False, help_text="A change that breaks it is never called better.")


class ExpectedForm(forms.Form):
    expected = forms.CharField(max_length=100_000)


class NewCaseForm(forms.Form):
    """A field for each column of the trial's case."""

    def __init__(self, request: SignedInRequest, trial: Trial) -> None:
        super().__init__(request.POST or None)
        self.old = {name: value for name, value in trial.revision.data.items() if name != "id"}
        for name in sorted(self.old, key=lambda name: name == "expected"):
            text = as_text(self.old[name])
            widget = forms.Textarea({"rows": min(14, 2 + text.count("\n") + len(text) // 40)})
            self.fields[f"column-{name}"] = forms.CharField(
                label=name, initial=text, required=False, strip=False, widget=widget
            )
        self.fields["critical"] = critical_field()

    def columns(self) -> dict[str, object]:
        return {
            name: cases.typed_like(old, self.cleaned_data[f"column-{name}"], name) for name, old in self.old.items()
        }


class CallsForm(forms.Form):
    """For a function, a case is a call among its hidden inputs."""

    inputs = forms.CharField(
        label="Calls",
        max_length=100_000,
        widget=forms.Textarea({"rows": 8, "class": "mono", "spellcheck": "false"}),
        help_text="One on each line. Those that the writers disputed or failed are filled in.",
    )
    critical = critical_field()

    def __init__(self, request: SignedInRequest, trial: Trial) -> None:
        super().__init__(request.POST or None, initial={"inputs": "\n".join(cases.troubled_calls(trial))})

    def columns(self) -> dict[str, object]:
        return {"inputs": re.split("\r?\n", self.cleaned_data["inputs"])}


@requires("admin")
@require_POST
def mark_critical(request: SignedInRequest, name: str, pk: int) -> HttpResponse:
    experiment = experiment_named(name)
    with errors_as_messages(request):
        cases.set_critical(
            get_object_or_404(experiment.problem_set.problems, pk=pk), bool(request.POST.get("critical"))
        )
    return back_or(request, experiment)


@requires("admin")
@require_POST
def correct_expected(request: SignedInRequest, name: str, pk: int) -> HttpResponse:
    experiment, form = experiment_named(name), ExpectedForm(request.POST)
    problem = get_object_or_404(experiment.problem_set.problems, pk=pk)
    with errors_as_messages(request):
        if not form.is_valid():
            raise InputError("Type the expected answer, in at most 100,000 characters.")
        cases.correct_expected(problem, form.cleaned_data["expected"])
    return back_or(request, experiment)


@requires("admin")
def new_case(request: SignedInRequest, pk: int) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("experiment__problem_set", "revision__problem"), pk=pk)
    experiment, is_row = trial.experiment, has_cases(trial.experiment)
    form = NewCaseForm(request, trial) if is_row else CallsForm(request, trial)
    if form.is_valid():
        with errors_on(form):
            problem = cases.add_case(experiment, form.columns(), trial, form.cleaned_data["critical"])
            messages.success(request, f"Added the case {problem}." if is_row else f"Added to the inputs of {problem}.")
            messages.warning(request, cases.KnownAnswers(problem.problem_set).doubt(problem))
            if top_up.waiting(Experiment.objects.get(pk=experiment.pk)):
                return redirect("top-up", experiment.name)
            return redirect("problem", experiment.name, problem.pk)
    context = {"experiment": experiment, "trial": trial, "form": form, "is_row": is_row}
    return render(request, "experiments/answers/new_case.html", context)


@requires("reviewer")
def top_up_evidence(request: SignedInRequest, name: str) -> HttpResponse:
    experiment, form = experiment_named(name), LimitsForm(request.POST or {})
    iterations = top_up.waiting(experiment)
    context = {"experiment": experiment, "form": form, "iterations": iterations}
    if iterations and form.is_valid():
        with errors_on(form):
            context["estimate"] = top_up.estimate(experiment, iterations)
            if form.confirms(experiment, experiment.problem_set.edition, [iteration.pk for iteration in iterations]):
                top_up.start(experiment, form.limits(request))
                return redirect(iterations[0] if len(iterations) == 1 else f"/?show=measuring&subject={name}")
    return render(request, "experiments/answers/top_up.html", context)
