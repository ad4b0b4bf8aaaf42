"""What must hold of a candidate before any trial is paid for."""

import math
from collections.abc import Iterable, Iterator, Sequence

from experiments.errors import InputError
from experiments.optimizer import changes
from experiments.optimizer.answers import Answers
from experiments.pipelines.base import Hyperparameter, Pipeline
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec
from experiments.problems.placeholders import (
    placeholders,
)
from experiments.problems.problem import ProblemSpec

# A prompt is paid for in every trial and read by a reviewer, so it may grow only so fast and so far.
MOST_GROWTH = 4000
LARGEST_PROMPT = 24_000


def violations(
    pipeline: Pipeline,
    parent: VersionSpec,
    candidate: VersionSpec,
    problems: Sequence[ProblemSpec],
    tried: Iterable[VersionSpec] = (),
    answers: Answers | None = None,
) -> list[str]:
    """For the optimizer's candidate. It reads these sentences, so they hold nothing hidden or held-out."""
    training = [problem for problem in problems if problem.split == "train"]
    found = [*_misplaced(parent, candidate, training), *_bad_settings(pipeline, candidate)]
    found += [*_overreach(parent, candidate), *_placeholder_faults(parent, candidate), *_oversize(parent, candidate)]
    if (essence := _essence(candidate)) == _essence(parent):
        found.append("The change leaves the version as it is.")
    elif essence in map(_essence, tried):
        found.append("This version has been tried before. Propose something else.")
    for place, _ in _pasted(answers or Answers(pipeline, problems), parent, candidate):
        found.append(f"The {place} holds the answer to a benchmark problem. Teach a method instead.")
    if not found:
        found += _unrunnable(pipeline, candidate, training)
    if not found and _unrunnable(pipeline, candidate, problems):
        found.append("The templates can't be filled in for every problem.")
    return found


def edit_violations(
    pipeline: Pipeline, parent: VersionSpec, candidate: VersionSpec, problems: Sequence[ProblemSpec]
) -> list[str]:
    """For a person's edit, which may change models, columns and size, and may try a version again."""
    found = _unrunnable(pipeline, candidate, problems)
    found = found or [*_misplaced(parent, candidate, problems), *_bad_settings(pipeline, candidate)]
    if candidate == parent:
        found.append("Nothing has changed.")
    has_conversations = any(problem.data.get("messages") for problem in problems)
    if not found and not has_conversations and _all_placeholders(parent) and not _all_placeholders(candidate):
        found.append("No placeholder is left, so every problem would get the same prompt.")
    for place, problem in _pasted(Answers(pipeline, problems), parent, candidate):
        found.append(
            f"The {place} holds the answer to the problem {problem.name!r}, whose score would then mean nothing. "
            "Use another example, or retire that problem."
        )
    return found


def _unrunnable(pipeline: Pipeline, candidate: VersionSpec, problems: Sequence[ProblemSpec]) -> list[str]:
    try:
        pipeline.check(candidate, problems)
    except InputError as error:
        return [str(error)]
    return []


def _misplaced(parent: VersionSpec, candidate: VersionSpec, problems: Sequence[ProblemSpec]) -> Iterator[str]:
    categories = {problem.category for problem in problems}
    for (name, category), text in changes.changed(parent, candidate).items():
        if category is None or not text:
            continue
        if name not in candidate.templates:
            yield f"There is guidance for {name!r}, which isn't a template."
        if category not in categories:
            yield f"There is guidance for the category {category!r}, which no problem has."


def _bad_settings(pipeline: Pipeline, candidate: VersionSpec) -> Iterator[str]:
    for name, value in candidate.hyperparameters.items():
        if name not in pipeline.hyperparameters:
            yield f"There is no hyperparameter {name!r}."
        elif need := _unmet(pipeline.hyperparameters[name], value):
            yield f"{name} must be {need}."


def _unmet(hyperparameter: Hyperparameter, value: HyperparameterValue) -> str:
    kind = type(hyperparameter.default)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        return {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
    if isinstance(value, str):
        return ""
    if isinstance(value, float) and not math.isfinite(value):
        return "a finite number"
    if hyperparameter.low is not None and value < hyperparameter.low:
        return f"at least {hyperparameter.low:g}"
    if hyperparameter.high is not None and value > hyperparameter.high:
        return f"at most {hyperparameter.high:g}"
    return ""


def _overreach(parent: VersionSpec, candidate: VersionSpec) -> Iterator[str]:
    if candidate.models != parent.models:
        yield "Only a person changes the models."
    if (changes.bare_tools(candidate), candidate.request) != (changes.bare_tools(parent), parent.request):
        yield "Only a person changes the request options, or anything of a tool but its description."
    if candidate.templates.keys() != parent.templates.keys():
        yield "Templates can't be added or removed."
    for (name, category), text in changes.changed(parent, candidate).items():
        if category is None and not text.strip() and changes.texts(parent).get((name, None), "").strip():
            yield f"The {changes.place(name, None)} is empty."


def _all_placeholders(version: VersionSpec) -> set[str]:
    return {name for text in changes.texts(version).values() for name in placeholders(text)}


def _placeholder_faults(parent: VersionSpec, candidate: VersionSpec) -> Iterator[str]:
    """A column that the parent doesn't use may hold the answer under any name."""
    before = changes.texts(parent)
    everywhere = {name for text in parent.templates.values() for name in placeholders(text)}
    for place, text in changes.changed(parent, candidate).items():
        old, new = placeholders(before.get(place, "")), placeholders(text)
        if lost := old - new:
            yield f"The {changes.place(*place)} must keep {_braced(lost)}."
        if added := new - old - everywhere:
            yield f"The {changes.place(*place)} can't add {_braced(added)}."


def _braced(names: set[str]) -> str:
    return ", ".join("{{" + name[:60] + "}}" for name in sorted(names)[:10])


def _oversize(parent: VersionSpec, candidate: VersionSpec) -> Iterator[str]:
    for name, category in changes.changed(parent, candidate):
        old, new = (len(_whole_text(version, name, category)) for version in (parent, candidate))
        most = min(old + MOST_GROWTH, max(LARGEST_PROMPT, old))
        if new > most:
            yield f"The {changes.place(name, category)} is {new - most:,} characters too long."
    for name, value in candidate.hyperparameters.items():
        if isinstance(value, str) and len(value) > max(MOST_GROWTH, len(str(parent.hyperparameters.get(name)))):
            yield f"{name} is too long."


def _whole_text(version: VersionSpec, name: str, category: str | None) -> str:
    return version.for_category(category or "").templates.get(name) or changes.texts(version).get((name, None), "")


def _essence(version: VersionSpec) -> object:
    words = {place: text.split() for place, text in changes.texts(version).items() if text.strip()}
    return words, version.hyperparameters, version.models, changes.bare_tools(version), version.request


def _pasted(answers: Answers, parent: VersionSpec, candidate: VersionSpec) -> Iterator[tuple[str, ProblemSpec]]:
    known = "\n".join(changes.texts(parent).values())
    written = {changes.place(*place): text for place, text in changes.changed(parent, candidate).items()}
    for name, value in candidate.hyperparameters.items():
        if isinstance(value, str) and value != parent.hyperparameters.get(name):
            written[f"hyperparameter {name}"] = value
    for place, text in written.items():
        if problem := next(answers.given_away(text, known), None):
            yield place, problem
