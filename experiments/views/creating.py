"""A new experiment, on a stored problem set or an uploaded one."""

from itertools import count
from pathlib import Path

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import InputError
from experiments.models import ProblemSet
from experiments.pipelines.registry import DEFAULT_KIND
from experiments.problems.problem import ProblemFile
from experiments.services import experiments
from experiments.services.experiments import create_experiment
from experiments.services.problem_editing import read_upload, with_answers_named
from experiments.services.problems import BUILTIN, import_problems
from experiments.views.column_forms import ColumnsForm
from experiments.views.common import errors_as_messages, errors_on
from experiments.views.experiment_forms import FORMS


@requires("admin")
def create(request: SignedInRequest) -> HttpResponse:
    kind = request.GET.get("kind", DEFAULT_KIND)
    if kind not in FORMS:
        raise Http404
    data, upload = request.POST.copy(), request.FILES.get("upload")
    # A browser forgets a chosen file when the form comes back, so any button imports it and selects the new set.
    if upload:
        with errors_as_messages(request):
            file = read_upload(upload, columns=ColumnsForm(data).columns())
            data["problem_set"], upload = str(_import(request, file, upload.name or "", kind).pk), None
    elif data.get("column_expected") and data.get("problem_set", "").isdecimal():
        # The columns are often named only after the first try has listed them.
        with errors_as_messages(request):
            chosen = get_object_or_404(ProblemSet, pk=data["problem_set"][:18], kind="cases")
            if renamed := with_answers_named(chosen, ColumnsForm(data).columns()):
                data["problem_set"] = str(_import(request, renamed, chosen.name, kind).pk)
    form = FORMS[kind](data or None)
    form.add_fields()
    if "test" in data:
        with errors_as_messages(request):
            messages.success(request, experiments.test_connection(data.get("model", "").strip()))
    if upload or "create" not in data:
        form.errors.clear()
    elif form.is_valid():
        with errors_on(form):
            experiment = create_experiment(
                form.cleaned_data["name"],
                kind=kind,
                problem_set=form.cleaned_data["problem_set"],
                model=form.cleaned_data["model"],
                settings=form.chosen_settings(),
                templates=form.templates(),
            )
            return redirect("start-run", experiment.name)
    return render(request, f"experiments/create/{kind}.html", {"form": form, "kind": kind, **form.advice()})


def _import(request: SignedInRequest, file: ProblemFile, file_name: str, kind: str) -> ProblemSet:
    """Always into a new set, so that an upload never changes another experiment's problems."""
    if file.kind != (problem_kind := FORMS[kind].problem_kind):
        raise InputError(f"{file_name} holds {file.kind}, and this pipeline runs on {problem_kind}. Try the other tab.")
    stem, taken = Path(file_name).stem[:90], {BUILTIN, *ProblemSet.objects.values_list("name", flat=True)}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    result = import_problems(next(name for name in names if name not in taken), file)
    messages.success(request, f"Imported {result.imported:,} problems as the set “{result.problem_set}”.")
    if result.skipped:
        reasons = " ".join(f"{skipped.name}: {skipped.reason}" for skipped in result.skipped[:10])
        messages.warning(request, f"Skipped {len(result.skipped):,}. {reasons}")
    return result.problem_set
