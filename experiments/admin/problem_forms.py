"""A problem as a form. A field left as it was keeps its stored value exactly, so that it makes no revision."""

import ast
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from experiments.models import Problem, ProblemSet
from experiments.problems.problem import ProblemSpec
from experiments.views.column_forms import ColumnsForm, UploadForm

RIVAL_DIVIDER = "# ---"
MAX_TEXT = 1_000_000


class Text(forms.CharField):
    def __init__(self, rows: int, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "class": "mono", "spellcheck": "false"})
        super().__init__(widget=widget, strip=False, **{"max_length": MAX_TEXT, **options})

    def to_python(self, value: Any) -> str:
        return re.sub("\r\n?", "\n", super().to_python(value) or "")  # Browsers send CRLF.

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class ProblemForm(forms.Form):
    name = forms.CharField(max_length=200)
    category = forms.CharField(max_length=200, required=False)
    split = forms.ChoiceField(choices=[("train", "train"), ("held-out", "held-out")])
    critical = forms.BooleanField(required=False, help_text="A change that breaks it is never called better.")

    def __init__(self, data: Any, problem_set: ProblemSet, problem: Problem | None) -> None:
        self.problem_set = problem_set
        self.problem = problem
        self.stored = problem.revision.spec() if problem and problem.revision else ProblemSpec("", {})
        initial = {name: getattr(self.stored, name) for name in ProblemForm.base_fields}
        super().__init__(data, initial=initial)
        self.fields["name"].disabled = problem is not None
        self.fields.update(self.content_fields())

    def content_fields(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def content(self) -> dict[str, Any]:
        raise NotImplementedError

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.problem is None and self.problem_set.problems.filter(name=name).exists():
            raise ValidationError(f"{self.problem_set} already has a problem of this name.")
        return name

    def spec(self) -> ProblemSpec:
        common = {name: self.cleaned_data[name] for name in ProblemForm.base_fields}
        return ProblemSpec(data={**self.stored.data, **self.content()}, **common)


class FunctionForm(ProblemForm):
    def content_fields(self) -> dict[str, forms.Field]:
        data = self.stored.data
        return {
            "reference": Text(
                12, initial=data.get("reference"), help_text="Writers see only the def line and the docstring."
            ),
            "inputs": Text(
                12,
                initial="\n".join(data.get("inputs", ())),
                label="Hidden inputs",
                help_text="One call a line, such as chunk([1, 2, 3], 2).",
            ),
            "rivals": Text(
                8,
                initial=f"\n{RIVAL_DIVIDER}\n".join(rival.strip("\n") for rival in data.get("rivals", ())),
                required=False,
                help_text=f"Other plausible readings, with a line {RIVAL_DIVIDER} between them. "
                "The inputs must tell each apart.",
            ),
        }

    def clean_inputs(self) -> list[str]:
        from experiments.problems.validation import UNPARSABLE

        text = self.cleaned_data["inputs"].strip()
        try:
            calls = ast.parse(text).body
        except UNPARSABLE as error:
            raise ValidationError(f"This isn't valid Python: {error}.") from error
        lines = text.split("\n")
        return ["\n".join(lines[call.lineno - 1 : call.end_lineno]) for call in calls]

    def clean_rivals(self) -> list[str]:
        rivals = re.split(f"(?m)^{RIVAL_DIVIDER} *$", self.cleaned_data["rivals"])
        return [rival.strip("\n") + "\n" for rival in rivals if rival.strip()]

    def content(self) -> dict[str, Any]:
        names = ("reference", "inputs", "rivals")
        return {name: self.cleaned_data[name] for name in names if not self.problem or name in self.changed_data}


class CaseForm(ProblemForm):
    """A field for each column. A new case takes its columns from another in the set."""

    def content_fields(self) -> dict[str, forms.Field]:
        other = self.problem_set.current_revisions().first()
        self.example = self.stored.data or (other.data if other else {"input": "", "expected": ""})
        self.columns = {f"column-{name}": name for name in sorted(self.example) if name not in ("id", "category")}
        return {key: self._field(name) for key, name in self.columns.items()}

    def _field(self, column: str) -> forms.Field:
        options: dict[str, Any] = {"label": column, "initial": self.stored.data.get(column), "required": False}
        if isinstance(self.example[column], str):
            return Text(3, **options)
        return forms.JSONField(help_text="JSON", widget=forms.Textarea({"rows": 3, "class": "mono"}), **options)

    def content(self) -> dict[str, Any]:
        sources = self.columns | {"name": "id", "category": "category"}
        return {
            column: self.cleaned_data[key]
            for key, column in sources.items()
            if column in self.example and (not self.problem or key in self.changed_data)
        }


FORMS: dict[str, type[ProblemForm]] = {"functions": FunctionForm, "cases": CaseForm}


class ImportForm(UploadForm, ColumnsForm):
    upload_field = "file"

    file = forms.FileField(
        required=False,
        help_text="TOML, HumanEval (also gzipped) or MBPP for functions; CSV, Excel, JSON or JSON Lines for cases.",
    )
    set_name = forms.CharField(
        label="Problem set",
        max_length=100,
        help_text="A new name makes a set. An existing one is added to and updated.",
    )
    replace_rows = forms.BooleanField(
        label="Replace whole rows", required=False, help_text="Otherwise a case keeps the columns that the file lacks."
    )
    keep_examples = forms.BooleanField(
        label="Keep HumanEval's examples", required=False, help_text="They show writers many of the hidden inputs."
    )

    def clean_file(self) -> None:
        if not self.held:
            raise ValidationError("Choose a file.")
