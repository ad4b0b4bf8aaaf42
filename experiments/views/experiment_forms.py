"""The fields of each kind of experiment that the site can create."""

from functools import cached_property
from typing import Any

from django import forms

from experiments.checks.suggestion import preview, suggest_check
from experiments.checks.table import CHECKS
from experiments.errors import InputError
from experiments.models import ProblemSet
from experiments.pipelines.folder import tidy
from experiments.pipelines.registry import build_pipeline
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.providers.registry import PRACTICE
from experiments.services.problems import BUILTIN
from experiments.views.column_forms import ColumnsForm, UploadForm

TEMPLATE = "template_"
SUGGESTED = "suggested"


def prompt_field(label: str, text: str = "", *, required: bool = False, help_text: str = "") -> forms.CharField:
    widget = forms.Textarea({"class": "mono", "rows": min(24, text.count("\n") + len(text) // 200 + 4)})
    return forms.CharField(
        label=label, initial=text, strip=False, required=required, help_text=help_text, widget=widget
    )


class ExperimentForm(UploadForm):
    """Subclasses add a field for each template, named with the prefix above."""

    use_required_attribute = False  # The connection can be tested before the rest is filled in.
    problem_kind: str
    file: ProblemFile | None = None  # The problems of a set that is made along with the experiment.

    name = forms.CharField(help_text="Letters, digits, - and _.")
    model = forms.CharField(initial=PRACTICE, max_length=200, widget=forms.TextInput({"list": "models"}))
    upload = forms.FileField(label="Or upload a file", required=False)

    def add_fields(self) -> None:
        pass

    def chosen_settings(self) -> dict[str, str]:
        return {}

    def advice(self) -> dict[str, Any]:
        return {}

    def template_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(TEMPLATE)]

    def templates(self) -> dict[str, str]:
        texts = {field.name.removeprefix(TEMPLATE): self.cleaned_data[field.name] for field in self.template_fields()}
        return {name: text for name, text in texts.items() if text.strip()}


class WitnessForm(ExperimentForm):
    problem_kind = "functions"

    problem_set = forms.ModelChoiceField(
        ProblemSet.objects.filter(kind=problem_kind, archived=False).exclude(name=BUILTIN),
        empty_label="The built-in set",
        required=False,
    )

    def add_fields(self) -> None:
        for name, text in build_pipeline("witness", {}).default_templates.items():
            self.fields[TEMPLATE + name] = prompt_field(f"{name} template", text, required=True)


class PromptForm(ExperimentForm, ColumnsForm):
    problem_kind = "cases"

    problem_set = forms.ModelChoiceField(
        ProblemSet.objects.filter(kind=problem_kind, archived=False), empty_label="Choose…", required=False
    )
    template_system = prompt_field("System prompt", help_text="Optional.")
    template_user = prompt_field("User prompt", required=True, help_text="Name a column as in {{question}}.")
    check = forms.ChoiceField(
        choices=[
            (SUGGESTED, "Use the check that fits the expected answers"),
            *((name, f"{name}: {check.meaning}") for name, check in CHECKS.items() if check.reads_expected),
        ],
        initial=SUGGESTED,
        widget=forms.RadioSelect,
    )
    sample_reply = prompt_field("A reply to try", help_text="Optional. The preview grades it on the first case.")
    rubric = prompt_field("Rubric", help_text="Only for the judge check. The optimizer can't edit it.")

    def clean_problem_set(self) -> ProblemSet | None:
        chosen: ProblemSet | None = self.cleaned_data["problem_set"]
        if not (chosen or self.held):
            raise forms.ValidationError("Choose a problem set or upload a file.")
        return chosen

    def chosen_settings(self) -> dict[str, str]:
        given = {name: tidy(self.data.get(name, "")) for name in ("check", "rubric")}
        if given["check"] in (SUGGESTED, ""):
            given["check"] = "judge" if given["rubric"] else suggest_check(self.cases).check
        return {name: text for name, text in given.items() if text}

    @cached_property
    def cases(self) -> list[ProblemSpec]:
        if self.file:
            return self.file.problems
        return (
            [revision.spec() for revision in chosen.current_revisions().select_related("problem")]
            if (chosen := self.cleaned_data.get("problem_set"))
            else []
        )

    def advice(self) -> dict[str, Any]:
        """The check that fits the chosen cases, and what the chosen check makes of some replies."""
        if not self.is_bound or not self.cases:
            return {"preview_error": "Choose a problem set or upload a file first."} if "preview" in self.data else {}
        advice: dict[str, Any] = {"suggestion": suggest_check(self.cases)}
        try:
            return advice | {"preview": preview(self.chosen_settings(), self.cases, self.data.get("sample_reply", ""))}
        except InputError as error:
            return advice | ({"preview_error": str(error)} if "preview" in self.data else {})


FORMS = {"witness": WitnessForm, "prompt": PromptForm}


def optional_templates(kind: str) -> list[str]:
    fields = FORMS[kind].base_fields.items() if kind in FORMS else ()
    return [name.removeprefix(TEMPLATE) for name, field in fields if name.startswith(TEMPLATE) and not field.required]
