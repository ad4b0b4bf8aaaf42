"""The three forms of a project's page. Each saves into a project that the caller has locked."""

from typing import Any

from django import forms
from django.http import QueryDict

from coach.events import CAPABILITIES, capability_of
from coach.models import Principle, Project
from coach.rules import RULES
from experiments.models import Experiment


class RulesForm(forms.Form):
    def __init__(self, data: QueryDict | None, project: Project, family: str) -> None:
        super().__init__(data)
        self.project, self.family = project, family
        for name, setting in project.settings_for(family).items():
            rule = RULES[name]
            self.fields[f"{name}-mode"] = forms.ChoiceField(
                label="Mode", choices=[(mode, mode.capitalize()) for mode in rule.modes], initial=setting.mode
            )
            for key, threshold in rule.thresholds.items():
                self.fields[f"{name}-{key}"] = forms.IntegerField(
                    label=threshold.label,
                    min_value=threshold.least,
                    max_value=threshold.most,
                    initial=setting.thresholds[key],
                )

    def rows(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(r.title, [self[f"{name}-{key}"] for key in ("mode", *r.thresholds)]) for name, r in RULES.items()]

    def save(self) -> None:
        saved: dict[str, dict[str, Any]] = {}
        for name, rule in RULES.items():
            default = rule.setting(self.family, {})
            for key, value in {"mode": default.mode, **default.thresholds}.items():
                if self.cleaned_data[f"{name}-{key}"] != value:
                    saved.setdefault(name, {})[key] = self.cleaned_data[f"{name}-{key}"]
        self.project.rule_settings[self.family] = saved
        self.project.save(update_fields=["rule_settings"])


class LinesField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            required=False, max_length=2_000, widget=forms.Textarea({"rows": 2, "class": "mono"}), **options
        )

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class ToolsForm(forms.Form):
    added_tools = LinesField(label="Other tools that agents have", help_text="One a line, such as mcp__dev__run_tests.")
    hidden_capabilities = forms.MultipleChoiceField(
        label="Never suggest",
        choices=[(name, name) for name in CAPABILITIES],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    test_commands = LinesField(
        label="The project's own test commands", help_text="How each starts, one a line. Usual test programs are known."
    )

    def __init__(self, data: QueryDict | None, project: Project, family: str) -> None:
        super().__init__(data, initial={name: getattr(project, name) for name in self.base_fields})
        self.project = project

    def clean_added_tools(self) -> list[str]:
        names: list[str] = self.cleaned_data["added_tools"]
        if unknown := [name for name in names if not capability_of(name)]:
            raise forms.ValidationError(f"No rule suggests {unknown[0]}. The rules know {', '.join(CAPABILITIES)}.")
        return names

    def save(self) -> None:
        vars(self.project).update(self.cleaned_data)
        self.project.save(update_fields=list(self.cleaned_data))


class PrincipleForm(forms.Form):
    prompt = forms.ChoiceField(
        label="Starts from an experiment's prompt",
        required=False,
        help_text="Recommendations can then go through that experiment's gate.",
    )
    own_text = forms.CharField(
        label="Lines of its own", required=False, max_length=20_000, widget=forms.Textarea({"rows": 4, "class": "mono"})
    )

    def __init__(self, data: QueryDict | None, project: Project, family: str) -> None:
        principle = self.principle = Principle.of(project, family)
        linked = f"{principle.experiment_id}:{principle.template}" if principle.experiment_id else ""
        super().__init__(data, initial={"prompt": linked, "own_text": principle.own_text})
        experiments = (
            Experiment.objects.filter(live__simulated=False, archived=False).select_related("live").order_by("name")
        )
        prompts = [(f"{e.pk}:{name}", f"{e}: {name}") for e in experiments for name in e.live_version.spec.templates]
        if linked and linked not in dict(prompts):
            prompts.append((linked, f"{principle.experiment}: {principle.template}"))
        self.fields["prompt"].choices = [("", "None"), *prompts]  # type: ignore[attr-defined]

    def save(self) -> None:
        experiment, _, self.principle.template = self.cleaned_data["prompt"].partition(":")
        self.principle.experiment_id = int(experiment) if experiment else None
        self.principle.own_text = "\n".join(self.cleaned_data["own_text"].splitlines())
        self.principle.save()
