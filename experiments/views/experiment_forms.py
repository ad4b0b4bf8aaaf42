"""The fields of each kind of experiment that the site can create."""

from django import forms

from experiments.checks.table import CHECKS
from experiments.models import ProblemSet
from experiments.pipelines.registry import build_pipeline
from experiments.providers.registry import PRACTICE
from experiments.services.problems import BUILTIN
from experiments.views.column_forms import ColumnsForm

TEMPLATE = "template_"


def prompt_field(label: str, text: str = "", *, required: bool = False, help_text: str = "") -> forms.CharField:
    widget = forms.Textarea({"class": "mono", "rows": min(24, text.count("\n") + len(text) // 200 + 4)})
    return forms.CharField(
        label=label, initial=text, strip=False, required=required, help_text=help_text, widget=widget
    )


class ExperimentForm(forms.Form):
    """Subclasses add a field for each template, named with the prefix above, and for each of `settings`."""

    use_required_attribute = False  # The connection can be tested before the rest is filled in.
    problem_kind: str
    settings: tuple[str, ...] = ()

    name = forms.CharField(help_text="Letters, digits, - and _.")
    model = forms.CharField(initial=PRACTICE, max_length=200, widget=forms.TextInput({"list": "models"}))
    upload = forms.FileField(label="Or upload a file", required=False)

    def add_fields(self) -> None:
        pass

    def template_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(TEMPLATE)]

    def templates(self) -> dict[str, str]:
        texts = {field.name.removeprefix(TEMPLATE): self.cleaned_data[field.name] for field in self.template_fields()}
        return {name: text for name, text in texts.items() if text.strip()}


class WitnessForm(ExperimentForm):
    problem_kind = "functions"

    problem_set = forms.ModelChoiceField(
        ProblemSet.objects.filter(kind=problem_kind).exclude(name=BUILTIN),
        empty_label="The built-in set",
        required=False,
    )

    def add_fields(self) -> None:
        for name, text in build_pipeline("witness", {}).default_templates.items():
            self.fields[TEMPLATE + name] = prompt_field(f"{name} template", text, required=True)


class PromptForm(ExperimentForm, ColumnsForm):
    problem_kind = "cases"
    settings = ("check", "rubric")

    problem_set = forms.ModelChoiceField(
        ProblemSet.objects.filter(kind=problem_kind),
        empty_label="Choose…",
        error_messages={"required": "Choose a problem set or upload a file."},
    )
    template_system = prompt_field("System prompt", help_text="Optional.")
    template_user = prompt_field("User prompt", required=True, help_text="Name a column as in {{question}}.")
    check = forms.ChoiceField(
        choices=[(name, name) for name in CHECKS], initial="contains", help_text="Against the column named expected."
    )
    rubric = prompt_field("Rubric", help_text="Only for the judge check. The optimizer can't edit it.")


FORMS = {"witness": WitnessForm, "prompt": PromptForm}


def optional_templates(kind: str) -> list[str]:
    fields = FORMS[kind].base_fields.items() if kind in FORMS else ()
    return [name.removeprefix(TEMPLATE) for name, field in fields if name.startswith(TEMPLATE) and not field.required]
