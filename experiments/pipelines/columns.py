"""A version's templates, against the columns of the cases that they reach."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from experiments.errors import InputError
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.placeholders import KEEP_AS_TEXT, MARK, NEVER_PLACEHOLDERS, check_columns, placeholders
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import column_key, steps

FORMAT_FIELD = re.compile(r"(?<!\{)\{(\w+)(?:[!:.\[][^{}\s]*)?\}")


def check_placeholders(
    version: VersionSpec, problems: Sequence[ProblemSpec], places: Mapping[str, str], exempt: Collection[str] = ()
) -> None:
    """`places` is the experiment file's table of prompts."""
    for place, text, category in _texts(version, places):
        for name in sorted(placeholders(text)):
            if steps(column_key(name))[0] in NEVER_PLACEHOLDERS:
                raise InputError(f"{place} has {{{{{name}}}}}, but that column is never shown to a model.")
        reached = problems if category is None else [problem for problem in problems if problem.category == category]
        check_columns(place, text, reached, exempt)


def check_format_fields(version: VersionSpec, problems: Sequence[ProblemSpec], places: Mapping[str, str]) -> None:
    """A field for `str.format` that couldn't be read as a placeholder would be sent without the case's value."""
    columns = {column_key(name) for problem in problems for name in problem.data}.difference(NEVER_PLACEHOLDERS)
    for name, text in version.templates.items():
        fields = FORMAT_FIELD.finditer(MARK.sub("_", text)) if name in places else ()
        for field in fields:
            if column_key(field[1]) in columns:
                raise InputError(
                    f"{template_name(name, places)} has {field[0]}, which would reach the model unfilled. Write each "
                    f"placeholder as {{{{{field[1]}}}}}, or the whole prompt for `str.format`, with plain names such "
                    f"as {{{field[1]}}} and other braces doubled. Or measure the function that fills it, with "
                    f'pipeline = "python". {KEEP_AS_TEXT}'
                )


def template_name(name: str, places: Mapping[str, str]) -> str:
    return f"The {name} prompt ({places[name]})" if name in places else f"{name}.md"


def excerpt(text: str, limit: int = 1500) -> str:
    """Both ends of a long text, since a question or an answer tends to come last."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"


def _texts(version: VersionSpec, places: Mapping[str, str]) -> Iterator[tuple[str, str, str | None]]:
    for name, text in version.templates.items():
        yield template_name(name, places), text, None
    for category, texts in version.guidance.items():
        for name, text in texts.items():
            yield f"The guidance for {name}.md in {category!r}", text, category
