"""What must hold of a candidate before any trial is paid for."""

import math
from collections.abc import Iterable, Iterator, Sequence

from experiments.errors import InputError
from experiments.optimizer import changes
from experiments.optimizer.answers import Answers
from experiments.pipelines.base import Hyperparameter, Pipeline
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec
from experiments.problems.placeholders import placeholders
from experiments.problems.problem import ProblemSpec

# A prompt is paid for in every trial and read by a reviewer, so it may grow only so fast and so far.
MOST_GROWTH = 4000
LARGEST_PROMPT = 24_000
MOST_EXAMPLES = 5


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
    answers = answers or Answers(pipeline, problems)
    found = [*_misplaced(parent, candidate, training, answers), *_bad_settings(pipeline, candidate)]
    found += [*_overreach(parent, candidate), *_placeholder_faults(parent, candidate), *_oversize(parent, candidate)]
    if (essence := _essence(candidate)) == _essence(parent):
        found.append("The change leaves the version as it is.")
    elif essence in map(_essence, tried):
        found.append("This version has been tried before. Propose something else.")
    for place, _ in _pasted(pipeline, answers, parent, candidate):
        found.append(f"The {place} holds the answer to a benchmark problem. Teach a method instead.")
    quoted = answers.newly_quoted(parent, candidate)
    if not all(_may_be_example(pipeline, problem) for problem in quoted):
        found.append("The change quotes a benchmark problem that can't be an example. Teach a method instead.")
    elif len(quoted) > (most := examples_allowed(pipeline, answers, parent, len(training))):
        found.append(f"The change quotes {len(quoted)} training cases, and at most {most} more may be examples.")
    # It uses no new column, so one problem can speak for all that have the same category and columns.
    unlike = list({(problem.category, *problem.data): problem for problem in problems}.values())
    if not found and _unrunnable(pipeline, candidate, unlike) and _unrunnable(pipeline, candidate, problems):
        found += _unrunnable(pipeline, candidate, training) or ["The templates can't be filled in for every problem."]
    return found


def examples_allowed(pipeline: Pipeline, answers: Answers, parent: VersionSpec, training_problems: int) -> int:
    """How many more the optimizer may quote."""
    most = min(MOST_EXAMPLES, training_problems // 3) if pipeline.problem_kind == "cases" else 0
    return max(most - len(answers.quoted(changes.all_text(parent))), 0)


def _may_be_example(pipeline: Pipeline, problem: ProblemSpec) -> bool:
    """A function's example would be its reference or its hidden inputs."""
    return pipeline.problem_kind == "cases" and problem.split == "train"


def edit_violations(
    pipeline: Pipeline, parent: VersionSpec, candidate: VersionSpec, problems: Sequence[ProblemSpec]
) -> list[str]:
    """For a person's edit, which may change models, columns and size, and may try a version again."""
    found, answers = _unrunnable(pipeline, candidate, problems), Answers(pipeline, problems)
    found = found or [*_misplaced(parent, candidate, problems, answers), *_bad_settings(pipeline, candidate)]
    if candidate == parent:
        found.append("Nothing has changed.")
    has_conversations = any(problem.data.get("messages") for problem in problems)
    if not found and not has_conversations and _all_placeholders(parent) and not _all_placeholders(candidate):
        found.append("No placeholder is left, so every problem would get the same prompt.")
    if telling := set(filter(answers.is_told_by, _all_placeholders(candidate) - _all_placeholders(parent))):
        found.append(
            f"The change adds {_braced(telling)}, which gives the answer away: an application wouldn't know it when "
            "it makes the call, so the gain wouldn't be real. If yours does know it, start a new experiment with it."
        )
    for place, problem in _pasted(pipeline, answers, parent, candidate):
        found.append(
            f"The {place} holds the answer to the problem {problem.name!r}, whose score would then mean nothing. "
            "Use another example, or retire that problem."
        )
    quoted = answers.newly_quoted(parent, candidate)
    training = sum(problem.split == "train" for problem in problems)
    if barred := [problem for problem in quoted if not _may_be_example(pipeline, problem)]:
        found.append(
            f"The change quotes the problem {barred[0].name!r}, but only a case in the train split can be an example. "
            "Use another example, or retire that problem."
        )
    elif quoted and (count := len(answers.quoted(changes.all_text(candidate)))) > max(training // 2, 1):
        found.append(
            f"The prompts quote {count:,} of the {training:,} training cases, word for word or nearly. A quoted case "
            "is not scored, so at most half of them can be examples."
        )
    return found


def _unrunnable(pipeline: Pipeline, candidate: VersionSpec, problems: Sequence[ProblemSpec]) -> list[str]:
    try:
        pipeline.check(candidate, problems)
    except InputError as error:
        return [str(error)]
    return []


def _misplaced(
    parent: VersionSpec, candidate: VersionSpec, problems: Sequence[ProblemSpec], answers: Answers
) -> Iterator[str]:
    categories = {problem.category for problem in problems}
    for (name, category), text in changes.changed(parent, candidate).items():
        if category is None or not text:
            continue
        if name not in candidate.templates:
            yield f"There is guidance for {name!r}, which isn't a template."
        if category not in categories:
            yield f"There is guidance for the category {category!r}, which no problem has."
        elif category in answers.telling_categories:
            yield (
                f"The category {category!r} gives the answer away, so it can't have guidance: an application wouldn't "
                "know the category when it makes the call. Put the advice in a template."
            )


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


def _pasted(
    pipeline: Pipeline, answers: Answers, parent: VersionSpec, candidate: VersionSpec
) -> Iterator[tuple[str, ProblemSpec]]:
    """An example may have its answer, since it is no longer scored."""
    examples = [
        problem for problem in answers.quoted(changes.all_text(candidate)) if _may_be_example(pipeline, problem)
    ]
    known = changes.all_text(parent)
    written = {changes.place(*place): text for place, text in changes.changed(parent, candidate).items()}
    for name, value in candidate.hyperparameters.items():
        if isinstance(value, str) and value != parent.hyperparameters.get(name):
            written[f"hyperparameter {name}"] = value
    for place, text in written.items():
        if problem := next((each for each in answers.given_away(text, known) if each not in examples), None):
            yield place, problem


def is_too_large(start: VersionSpec, candidate: VersionSpec) -> bool:
    """For edits that are put together, each of which has passed alone."""
    return any(
        len(_whole_text(candidate, *place)) > max(LARGEST_PROMPT, len(_whole_text(start, *place)))
        for place in changes.changed(start, candidate)
    )
