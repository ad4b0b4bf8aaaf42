"""A person's own change, which goes through the gate like any other."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import Conflict
from experiments.models import Experiment, Version
from experiments.models.versions import tidied
from experiments.pipelines.folder import tidy
from experiments.pipelines.prompts import VersionSpec
from experiments.services import estimate, start
from experiments.views.changes import changed_parts
from experiments.views.common import errors_on, experiment_named
from experiments.views.experiment_forms import optional_templates, prompt_field
from experiments.views.limit_forms import ProposalForm


class EditForm(ProposalForm):
    def __init__(self, request: SignedInRequest, experiment: Experiment, base: Version) -> None:
        super().__init__(request.POST or None)
        self.base = spec = base.spec
        self.texts: dict[str, tuple[str | None, str]] = {}  # field → category (None for the template), template
        # Beside a conversation, even the user's template is optional.
        self.optional = optional_templates(experiment.pipeline_kind)
        if self.optional and "user" not in spec.templates:
            self.optional.append("user")
        for name in dict.fromkeys([*spec.templates, *self.optional]):
            label = f"{name} template (optional)" if name in self.optional else f"{name} template"
            self._add_text(None, name, label, spec.templates.get(name, ""))
        for category, guidance in spec.guidance.items():
            for name, text in guidance.items():
                self._add_text(category, name, f"{name} guidance for {category}", text)
        categories = experiment.problem_set.current_revisions().exclude(category="").order_by("category")
        self.fields["new_category"] = forms.ChoiceField(
            label="For category",
            required=False,
            choices=[(name, name) for name in categories.values_list("category", flat=True).distinct()],
        )
        self.fields["new_template"] = forms.ChoiceField(
            label="After template", required=False, choices=[(name, name) for name in spec.templates]
        )
        self.fields["new_guidance"] = prompt_field("New guidance", help_text="Only that category's problems are run.")
        if experiment.pipeline.problem_kind == "cases":
            self.fields["json-tools"] = prompt_field(
                "Tools", spec.tools, help_text="A JSON list of tools, each with a name, description and parameters."
            )
            self.fields["json-request"] = prompt_field(
                "Request options", spec.request, help_text='A JSON object, such as {"reasoning_effort": "low"}.'
            )
        declared = experiment.pipeline.hyperparameters
        for name, value in spec.hyperparameters.items():
            kind = {bool: forms.BooleanField, int: forms.IntegerField, float: forms.FloatField, str: forms.CharField}
            self.fields[f"hyperparameter-{name}"] = kind[type(declared[name].default if name in declared else value)](
                label=name,
                initial=value,
                required=not isinstance(value, bool | str),
                help_text=declared[name].meaning if name in declared else "",
            )
        for role, model in spec.models.items():
            self.fields[f"model-{role}"] = forms.CharField(label=f"{role} model", initial=model, max_length=200)

    def _add_text(self, category: str | None, template: str, label: str, text: str) -> None:
        key = f"text-{len(self.texts)}"
        self.texts[key] = category, template
        self.fields[key] = prompt_field(label, text)

    def groups(self) -> dict[str, list[forms.BoundField]]:
        return {
            kind: [f for f in self if f.name.startswith(f"{kind}-")]
            for kind in ("text", "json", "hyperparameter", "model")
        }

    def spec(self) -> VersionSpec:
        data = self.cleaned_data
        templates: dict[str, str] = {}
        guidance: dict[str, dict[str, str]] = {}
        for key, (category, name) in self.texts.items():
            text = tidy(data[key])
            if category is None:
                if text or name not in self.optional or self.base.templates.get(name) == "":
                    templates[name] = text
            elif text:
                guidance.setdefault(category, {})[name] = text
        if added := tidy(data["new_guidance"]):
            scoped = guidance.setdefault(data["new_category"], {})
            scoped[data["new_template"]] = "\n\n".join(filter(None, [scoped.get(data["new_template"]), added]))
        hyperparameters = dict(self.base.hyperparameters)
        hyperparameters |= {
            name: data[f"hyperparameter-{name}"]
            for name, old in hyperparameters.items()
            if data[f"hyperparameter-{name}"] != old
        }
        models = {role: data[f"model-{role}"] for role in self.base.models}
        tools, request = data.get("json-tools", ""), data.get("json-request", "")
        return tidied(VersionSpec(templates, guidance, hyperparameters, models, tools, request))


@requires("reviewer")
def edit(request: SignedInRequest, name: str, number: int) -> HttpResponse:
    experiment = experiment_named(name)
    base = get_object_or_404(experiment.versions, number=number)
    form, parts, forecast = EditForm(request, experiment, base), None, None
    if form.is_valid():
        with errors_on(form):
            spec, policy, reason = form.spec(), form.policy(experiment), form.cleaned_data["reason"]
            parts = changed_parts(experiment.live_version.spec, spec)
            # With the live version in the order, an approval meanwhile can't be undone unnoticed.
            if form.confirms(experiment, spec.as_dict(), policy):
                return redirect(
                    start.propose(experiment, spec, reason, request.user, form.limits(request), policy=policy)
                )
            start.check_proposal(experiment, spec)
            forecast = estimate.estimate_verdict(experiment, spec, policy=policy)
            if "start" in request.POST:
                raise Conflict(
                    "Nothing was sent: your edit or the live version has changed since the preview. "
                    f"Check your change against {experiment.live}, and send it again."
                )
    context = {"experiment": experiment, "base": base, "form": form, "parts": parts, "estimate": forecast}
    return render(request, "experiments/edit.html", context)
