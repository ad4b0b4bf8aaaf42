"""An experiment's checks: changing them, regrading, correcting a grade, and grading blind to check the judge."""

import tomllib
from typing import Any

import tomli_w
from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.checks.judge import JUDGE
from experiments.checks.table import GRADING_SETTINGS
from experiments.errors import InputError
from experiments.models import Experiment, Iteration, Trial
from experiments.problems.schema import check_keys
from experiments.services import estimate, grades, start
from experiments.views.common import back_or, errors_as_messages, errors_on, experiment_named, paged
from experiments.views.limit_forms import LimitsForm


class ChecksForm(forms.Form):
    checks = forms.CharField(
        label="The checks, as in an experiment file",
        widget=forms.Textarea({"class": "mono", "rows": 10}),
        max_length=100_000,
    )
    judge = forms.CharField(label="The judge’s model", required=False, max_length=200, help_text="Only for a judge.")

    @classmethod
    def of(cls, experiment: Experiment) -> "ChecksForm":
        written = {name: value for name, value in grades.grading_settings(experiment).items() if name != JUDGE}
        tables = "".join(f"[[checks]]\n{tomli_w.dumps(table)}\n" for table in written.pop("checks", ()))
        text = tomli_w.dumps(written, multiline_strings=True) + tables
        return cls(initial={"checks": text, "judge": experiment.settings.get(JUDGE)})

    def settings(self) -> dict[str, Any]:
        try:
            written = tomllib.loads(self.cleaned_data["checks"])
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"The checks are not valid TOML: {error}") from None
        check_keys(written, [name for name in GRADING_SETTINGS if name != JUDGE])
        return written | {JUDGE: self.cleaned_data["judge"]}


class GradeForm(forms.Form):
    name = forms.CharField(strip=False)
    value = forms.FloatField(required=False)
    seen = forms.FloatField(required=False)


@requires("viewer")
def checks(request: SignedInRequest, name: str) -> HttpResponse:
    is_saving = request.method == "POST" and authorize(request, "admin")
    experiment = _with_checks(name)
    form = ChecksForm.of(experiment)
    if is_saving and (form := ChecksForm(request.POST)).is_valid():
        with errors_on(form):
            if grades.change_checks(experiment, form.settings()):
                messages.success(request, "Saved the checks.")
            return redirect("checks", name)
    corrections = experiment.corrections.select_related("user", "revision__problem").order_by("-id")
    context = {"experiment": experiment, "form": form, "page": paged(request, corrections, 20)}
    return render(request, "experiments/grading/checks.html", context | grades.overview(experiment))


@requires("admin")
def regrade(request: SignedInRequest, name: str) -> HttpResponse:
    experiment, form, forecast = _with_checks(name), LimitsForm(request.POST or {}), None
    if form.is_valid():
        with errors_on(form):
            if form.confirms(experiment):
                return redirect(start.start_regrade(experiment, form.limits(request)))
            forecast = estimate.estimate_regrade(experiment)
    context = {"experiment": experiment, "form": form, "estimate": forecast}
    return render(request, "experiments/grading/regrade.html", context)


@requires("reviewer")
@require_POST
def correct(request: SignedInRequest, pk: int) -> HttpResponse:
    trial, form = get_object_or_404(Trial, pk=pk), GradeForm(request.POST)
    with errors_as_messages(request):
        if not form.is_valid():
            raise InputError("A grade is a number from 0, which fails, to 1, which passes.")
        name, value = form.cleaned_data["name"], form.cleaned_data["value"]
        if "blind" in request.POST:
            grades.correct(trial, name, value, request.user, blind=True)
        else:
            changed = grades.correct(trial, name, value, request.user, seen=form.cleaned_data["seen"])
            trials = "this trial" if changed == 1 else f"{changed:,} trials with this answer to this case"
            messages.success(request, f"Changed the grade of {trials}.")
    return back_or(request, trial)


@requires("reviewer")
def blind(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = _with_checks(name)
    judges = {found["check"]: found for found in grades.judges_agreement(experiment)}
    if (check := request.GET.get("check", next(iter(judges), ""))) not in judges:
        raise Http404
    context = {"experiment": experiment, "judge": judges[check], "dealt": grades.deal(experiment, check)}
    return render(request, "experiments/grading/blind.html", context)


@requires("reviewer")
@require_POST
def recompute(request: SignedInRequest, pk: int) -> HttpResponse:
    iteration = get_object_or_404(Iteration, pk=pk)
    with errors_as_messages(request):
        messages.success(request, f"With the present grades, the verdict is {grades.recompute(iteration).verdict}.")
    return redirect(iteration)


def _with_checks(name: str) -> Experiment:
    if not (experiment := experiment_named(name)).pipeline.grader:
        raise Http404
    return experiment
