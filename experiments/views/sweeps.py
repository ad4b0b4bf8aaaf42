"""Starting a sweep, its table and chart, and proposing one of its rows."""

from dataclasses import replace

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import Truncator

from experiments.access.decorators import SignedInRequest, requires
from experiments.charts import quality_against_cost
from experiments.errors import InputError
from experiments.models import Experiment, Work
from experiments.optimizer.changes import all_text
from experiments.pipelines.prompts import VersionSpec
from experiments.services import estimate, start, sweeps
from experiments.verdicts import NO_WORSE
from experiments.views.changes import changed_parts
from experiments.views.common import errors_on, experiment_named
from experiments.views.limit_forms import LimitsForm, ProposalForm

VERSIONS_OFFERED = 12
LONGEST_ABOUT = 70


class SweepForm(LimitsForm):
    models = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text="One on each line, such as openai:gpt-5-mini.",
    )
    prompts = forms.TypedMultipleChoiceField(coerce=int, widget=forms.CheckboxSelectMultiple)
    seeds = forms.IntegerField(min_value=1, required=False, help_text="By default 1, and up to 5 on a small set.")

    def __init__(self, request: SignedInRequest, experiment: Experiment) -> None:
        live = experiment.live_version
        initial = {"models": "\n".join(dict.fromkeys(live.spec.models.values())), "prompts": [live.number]}
        super().__init__(request.POST or None, initial=initial)
        self.experiment, self.offered = experiment, _offered_prompts(experiment)
        self.fields["prompts"].choices = [(number, name) for number, (name, _) in self.offered.items()]  # type: ignore[attr-defined]

    def rows(self) -> list[sweeps.SweepChoice]:
        prompts = dict(self.offered[number] for number in self.cleaned_data["prompts"])
        return sweeps.choices(self.experiment, self.cleaned_data["models"].replace(",", " ").split(), prompts)


def _offered_prompts(experiment: Experiment) -> dict[int, tuple[str, VersionSpec]]:
    """By the number of the version that first had them, and named by its iteration or by how they differ."""
    live = experiment.live_version
    recent = list(experiment.versions.order_by("-number")[: 10 * VERSIONS_OFFERED])
    proposed = experiment.iterations.filter(candidate__in=recent).exclude(item=None)
    titles = dict(proposed.order_by("-id").values_list("candidate", "item__title"))
    offered = {live.number: (f"{live} (live)", live.spec)}
    specs = [replace(version.spec, models=live.spec.models, checkout=live.spec.checkout) for version in recent]
    for place, (version, spec) in enumerate(zip(recent, specs, strict=True)):
        if spec != live.spec and spec not in specs[place + 1 :] and len(offered) < VERSIONS_OFFERED:
            about = Truncator(titles.get(version.pk) or _difference(live.spec, spec)).chars(LONGEST_ABOUT)
            offered[version.number] = f"{version} ({about})", spec
    return offered


def _difference(live: VersionSpec, other: VersionSpec) -> str:
    ours, theirs = ([line.strip() for line in all_text(spec).splitlines() if line.strip()] for spec in (live, other))
    for word, lines, known in (("with", theirs, set(ours)), ("without", ours, set(theirs))):
        if line := next((line for line in lines if line not in known), None):
            return f"{word} “{line}”"
    return "another order or other settings"


@requires("admin")
def start_sweep(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    form, forecast = SweepForm(request, experiment), None
    if form.is_valid():
        with errors_on(form):
            rows, seeds = form.rows(), form.cleaned_data["seeds"]
            if form.confirms([row.spec.as_dict() for row in rows], seeds):
                return redirect(start.start_sweep(experiment, rows, seeds, form.limits(request)))
            forecast = estimate.estimate_sweep(experiment, rows, seeds)
    context = {"experiment": experiment, "form": form, "estimate": forecast}
    return render(request, "experiments/start_sweep.html", context)


def detail(request: SignedInRequest, work: Work) -> HttpResponse:
    """The page of a piece of work that is a sweep."""
    rows, scale = sweeps.table(work), sweeps.scale_of(work)
    context = {
        "work": work,
        "experiment": work.experiment,
        "scale": scale,
        "rows": [(row, sweeps.in_words(row, scale)) for row in rows],
        "figure": quality_against_cost(rows, scale) if work.is_over else None,
    }
    return render(request, "experiments/sweep.html", context)


@requires("reviewer")
def propose_row(request: SignedInRequest, pk: int, row: int) -> HttpResponse:
    work = get_object_or_404(Work, pk=pk, kind=Work.Kind.SWEEP)
    try:
        spec, reason = sweeps.change_in_row(work, row)
    except InputError as error:
        raise Http404 from error
    experiment, forecast = work.experiment, None
    form = ProposalForm(request.POST or {"reason": reason, "require": NO_WORSE})
    if form.is_valid():
        with errors_on(form):
            policy, reason = form.policy(experiment), form.cleaned_data["reason"]
            if form.confirms(experiment, policy):
                return redirect(
                    start.propose(experiment, spec, reason, request.user, form.limits(request), policy=policy)
                )
            start.check_proposal(experiment, spec)
            forecast = estimate.estimate_verdict(experiment, spec, policy=policy)
    context = {"experiment": experiment, "work": work, "row": row, "form": form, "estimate": forecast}
    context["parts"] = changed_parts(experiment.live_version.spec, spec)
    return render(request, "experiments/propose_row.html", context)
