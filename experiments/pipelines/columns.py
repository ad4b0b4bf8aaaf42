"""Fill templates from a case's columns."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from experiments.errors import InputError, suggestion
from experiments.pipelines.prompts import PLACEHOLDER, VersionSpec, placeholders
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text, column_key

NEVER_PLACEHOLDERS = ("expected", "split")
BRACED = re.compile(r"\{\{([^{}\n]{1,100})\}\}")


def input_columns(problem: ProblemSpec) -> dict[str, str]:
    """What a prompt may be filled from."""
    columns = {column_key(name): as_text(value) for name, value in problem.data.items()}
    return {"id": problem.name, "category": problem.category} | {
        name: text for name, text in columns.items() if name not in NEVER_PLACEHOLDERS
    }


def expected_text(problem: ProblemSpec) -> str:
    return as_text(problem.data.get("expected"))


def fill(template: str, columns: Mapping[str, str]) -> str:
    """In one pass, so that braces in a value stay text. Placeholders with no column are left as they are."""
    return PLACEHOLDER.sub(lambda match: columns.get(column_key(match[1]), match[0]), template)


def check_placeholders(version: VersionSpec, problems: Sequence[ProblemSpec], exempt: Collection[str] = ()) -> None:
    for place, text, category in _texts(version):
        for name in sorted(placeholders(text)):
            if column_key(name) in NEVER_PLACEHOLDERS:
                raise InputError(f"{place} has {{{{{name}}}}}, but that column is never shown to a model.")
        reached = problems if category is None else [problem for problem in problems if problem.category == category]
        check_columns(place, text, reached, exempt)


def check_columns(place: str, text: str, problems: Sequence[ProblemSpec], exempt: Collection[str] = ()) -> None:
    wanted = {column_key(name): name for name in placeholders(text)}
    # Meant as a placeholder if it names a column, but with signs that a placeholder can't have.
    unfillable = {column_key(name.replace("\\_", "_")): name for name in BRACED.findall(PLACEHOLDER.sub("", text))}
    # One case stands for all those with the same columns.
    for problem in {tuple(problem.data): problem for problem in reversed(problems)}.values():
        columns = input_columns(problem)
        for key in sorted(unfillable.keys() & columns.keys()):
            raise InputError(
                f"{place} has {{{{{unfillable[key]}}}}}, which would not be filled. A placeholder's name, and so its "
                "column's, has only letters, digits and underscores, with plain spaces, dots or hyphens between them."
            )
        for key in sorted(wanted.keys() - columns.keys() - set(map(column_key, exempt))):
            raise InputError(
                f"{place} has {{{{{wanted[key]}}}}}, but the case {problem.name!r} has no such column. "
                + suggestion(key, columns)
            )


def excerpt(text: str, limit: int = 1500) -> str:
    """Both ends of a long text, since a question or an answer tends to come last."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"


def _texts(version: VersionSpec) -> Iterator[tuple[str, str, str | None]]:
    for name, text in version.templates.items():
        yield f"{name}.md", text, None
    for category, texts in version.guidance.items():
        for name, text in texts.items():
            yield f"The guidance for {name}.md in {category!r}", text, category
