"""A new experiment, on a stored problem set or an uploaded one."""

from pathlib import Path

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import InputError
from experiments.models import ProblemSet
from experiments.pipelines.registry import DEFAULT_KIND
from experiments.problems.problem import ProblemFile
from experiments.services import experiments
from experiments.services.experiments import create_experiment
from experiments.services.problem_editing import with_answers_named
from experiments.services.problems import free_set_name, import_problems
from experiments.views.column_forms import ColumnsForm
from experiments.views.common import errors_as_messages, errors_on
from experiments.views.experiment_forms import FORMS, ExperimentForm


@requires("admin")
def create(request: SignedInRequest) -> HttpResponse:
    kind = request.GET.get("kind", DEFAULT_KIND)
    if kind not in FORMS:
        raise Http404
    data = request.POST.copy()
    if "upload" in request.FILES:
        data["problem_set"] = ""
    elif data.get("problem_set"):
        data["held"] = ""
    form, set_name = FORMS[kind](data, request.FILES), None
    form.add_fields()
    with errors_as_messages(request):
        form.file, set_name = _new_problems(form)
    if "test" in data:
        with errors_as_messages(request):
            messages.success(request, experiments.test_connection(data.get("model", "").strip()))
    if set_name is None or "create" not in data:
        form.errors.clear()
    elif form.is_valid():
        with errors_on(form):
            with transaction.atomic():
                problem_set = form.cleaned_data["problem_set"]
                if form.file:  # Always a new set, so that an upload never changes another experiment's problems.
                    problem_set = import_problems(free_set_name(set_name), form.file).problem_set
                experiment = create_experiment(
                    form.cleaned_data["name"],
                    kind=kind,
                    problem_set=problem_set,
                    model=form.cleaned_data["model"],
                    settings=form.chosen_settings(),
                    templates=form.templates(),
                )
            if form.file:
                _say_imported(request, form.file, problem_set)
            if form.held:
                form.held.discard()
            return redirect("start-run", experiment.name)
    return render(request, f"experiments/create/{kind}.html", {"form": form, "kind": kind, **form.advice()})


def _new_problems(form: ExperimentForm) -> tuple[ProblemFile | None, str]:
    """The problems that need a set of their own, if any, and a name for it."""
    columns = ColumnsForm(form.data).columns()
    if form.held:
        file = form.held.read(columns=columns)
        if file.kind != form.problem_kind:
            raise InputError(
                f"{form.held.name} holds {file.kind}, and this pipeline runs on {form.problem_kind}. Try the other tab."
            )
        return file, Path(form.held.name).stem[:90]
    if form.data.get("column_expected") and form.data.get("problem_set", "").isdecimal():
        chosen = get_object_or_404(ProblemSet, pk=form.data["problem_set"][:18], kind="cases")
        return with_answers_named(chosen, columns), chosen.name
    return None, ""


def _say_imported(request: SignedInRequest, file: ProblemFile, problem_set: ProblemSet) -> None:
    messages.success(request, f"Imported {len(file.problems):,} problems as the set “{problem_set}”.")
    if file.skipped:
        reasons = " ".join(f"{skipped.name}: {skipped.reason}" for skipped in file.skipped[:10])
        messages.warning(request, f"Skipped {len(file.skipped):,}. {reasons}")
