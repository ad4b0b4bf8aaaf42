"""A version's templates, against the columns of the cases that they reach."""

from collections.abc import Collection, Iterator, Sequence

from experiments.errors import InputError
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.placeholders import NEVER_PLACEHOLDERS, check_columns, placeholders
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import column_key, steps


def check_placeholders(version: VersionSpec, problems: Sequence[ProblemSpec], exempt: Collection[str] = ()) -> None:
    for place, text, category in _texts(version):
        for name in sorted(placeholders(text)):
            if steps(column_key(name))[0] in NEVER_PLACEHOLDERS:
                raise InputError(f"{place} has {{{{{name}}}}}, but that column is never shown to a model.")
        reached = problems if category is None else [problem for problem in problems if problem.category == category]
        check_columns(place, text, reached, exempt)


def excerpt(text: str, limit: int = 1500) -> str:
    """Both ends of a long text, since a question or an answer tends to come last."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"


def _texts(version: VersionSpec) -> Iterator[tuple[str, str, str | None]]:
    for name, text in version.templates.items():
        yield f"{name}.md", text, None
    for category, texts in version.guidance.items():
        for name, text in texts.items():
            yield f"The guidance for {name}.md in {category!r}", text, category
