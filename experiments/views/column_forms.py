"""For every form that takes a file of problems: the file itself, and `[columns]` as fields."""

from typing import Any

from django import forms

from experiments.problems.columns import Columns
from experiments.services.uploads import Held

PREFIX = "column_"


def _field(label: str, default: str = "", help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": default})
    return forms.CharField(label=label, required=False, max_length=200, help_text=help_text, widget=widget)


class UploadForm(forms.Form):
    """It keeps its file while it goes to and fro. Its template includes partials/held_upload.html."""

    upload_field = "upload"

    def __init__(self, data: Any, files: Any) -> None:
        super().__init__(data or None)
        upload = files.get(self.upload_field)
        self.held = Held.of(upload) if upload else Held.named(self.data.get("held", ""))


class ColumnsForm(forms.Form):
    column_expected = _field("Column of right answers", "expected")
    column_pattern = _field("Pattern", help_text="If only a part of it is the answer, as in Answer: (.+)")
    column_id = _field("Column of names", "id")
    column_category = _field("Column of categories", "category")
    column_split = _field("Column of splits", "split")
    column_messages = _field("Column of conversations", "messages")

    def column_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(PREFIX)]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith(PREFIX)]

    def names_columns(self) -> bool:
        return any(field.value() for field in self.column_fields())

    def columns(self) -> Columns:
        """From what was typed, since a file is imported before the rest of its form is complete."""
        typed = {field.name.removeprefix(PREFIX): (field.value() or "").strip() for field in self.column_fields()}
        return Columns.from_fields(**typed)
