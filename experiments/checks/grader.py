"""All the checks of an experiment, applied to the answer in a trace.

The grades go into the trace as `grades`, a list with one entry for each named value. An entry has `name`, `check`,
`type`, `expected`, `reason` and `value`, which is null where the check was skipped or, with `error`, where it failed.
A person's grade is its `correction`, and counts instead of `value`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from experiments.checks.base import Answer, Ask, Check, Context, NotGraded, right_answers
from experiments.checks.judge import JUDGE
from experiments.checks.structured import Json
from experiments.checks.table import build_checks
from experiments.digest import digest
from experiments.errors import InputError, suggestion
from experiments.metric import Metric
from experiments.problems.columns import how_to_name_answers, refuse_worked_answer
from experiments.problems.placeholders import check_columns, expected_text, fill, input_columns
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text, column_key
from experiments.providers.registry import is_simulated

Entry = dict[str, Any]
ONE_PLACEHOLDER = re.compile(r"\s*\{\{[^{}]+\}\}\s*")
AS_IT_STANDS = "{{expected}}"  # A check that has this value takes the cell at its word.
IF_MEANT = f'If it is the answer itself, give the check value = "{AS_IT_STANDS}" in a [[checks]] table.'
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!)")
MAX_SHOWN = 2000
EARLIER_GRADES = 5  # Of other judges and rubrics, kept so that going back to one costs nothing.
# How promptfoo and its kin write a check into a cell, and the check that does the same here.
OTHER_TOOLS = {
    r"not-i?contains(?:-any|-all)?:": "not-contains",
    r"i?contains(?:-any|-all)?:": "contains",
    r"equals:": "exact",
    r"(?:regex|starts-with):": "regex",
    r"(?:is|contains)-json(?::|$)": "json-schema",
    r"(?:not-)?(?:(?:llm-rubric|grade|factuality|model-graded-[a-z]+|g-eval|answer-relevance|similar|moderation|"
    r"context-(?:faithfulness|recall|relevance))(?:\([\d.]+\))?:|is-refusal$)": "judge",
    r"word-count:": "max-length",
    r"(?:javascript|fn|eval|python):|file://\S+\.(?:py|js)\b|not-(?:equals|regex|starts-with):|"
    r"(?:not-)?(?:is|contains)-(?:json|sql|xml|html)(?::|$)|"
    r"(?:levenshtein|rouge-n|bleu|latency|cost)\([\d.]+\)": "python",
}
OTHER_TOOL = re.compile("|".join(f"({pattern})" for pattern in OTHER_TOOLS))


@dataclass(frozen=True)
class Grading:
    """What a trace's grades come to."""

    values: dict[str, float]
    passed: bool
    error: str  # A check failed, so the trial has no result.
    labels: tuple[str, str]  # The expected label and the given one, as the first `label` check read them.
    is_corrected: bool  # A person's grade differs from a check's.

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Grading":
        values = {entry["name"]: value for entry in entries if (value := counted_value(entry)) is not None}
        errors = [entry["reason"] for entry in entries if entry.get("error") and entry["name"] not in values]
        labelled = next((entry for entry in entries if "label" in entry), None)
        labels = "", ""
        if labelled:
            expected, given = labelled["expected_label"], labelled["label"]
            is_right = values[labelled["name"]] == 1
            labels = expected, expected if is_right else "" if given == expected else given
        error = f"{errors[0]} The answer was not graded." if errors else ""
        is_corrected = any(counted_value(entry) != entry["value"] for entry in entries)
        return cls(values, all(value == 1 for value in values.values()), error, labels, is_corrected)


class Grader:
    """Call `study` or `check` before `grade`: `label` and `number` read a case by what the other cases show."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.checks = build_checks(settings)
        self.judges = [check for check in self.checks if check.asks_judge]
        self.models: dict[str, str] = {JUDGE: settings.get(JUDGE, "")} if self.judges else {}

    def __bool__(self) -> bool:
        return bool(self.checks)

    @property
    def metrics(self) -> dict[str, Metric]:
        return {check.name: Metric(check.keys.weight, must=check.keys.must) for check in self.checks}

    @property
    def rules(self) -> str:
        """As told to the optimizer."""
        return " ".join(f"An answer gets 1 for `{check.name}` if {check.meaning}." for check in self.checks)

    @property
    def reads_whole_column(self) -> bool:
        return any(check.reads_whole_column for check in self.checks)

    @property
    def is_simulated(self) -> bool:
        return any(map(is_simulated, self.models.values()))

    @property
    def runs_users_code(self) -> bool:
        return any(check.runs_users_code for check in self.checks)

    def code_digest(self) -> str:
        """Of the user's own functions among the checks, read afresh. Empty if there are none."""
        return (
            digest([check.identity() for check in self.checks if check.runs_users_code]) if self.runs_users_code else ""
        )

    def files(self) -> list[str]:
        return sorted({name for check in self.checks for name in check.files()})

    @cached_property
    def _identities(self) -> list[str]:
        return [digest(check.identity()) for check in self.checks]

    @cached_property
    def identity(self) -> str:
        """Answers that were graded under another identity are regraded before they count."""
        return digest([[check.name for check in self.checks], self._identities]) if self else ""

    def identity_of(self, check: Check) -> str:
        return self._identities[self.checks.index(check)]

    def study(self, problems: Sequence[ProblemSpec]) -> None:
        for check in self.checks:
            if check.reads_whole_column:
                check.study([value for problem in problems if not _is_empty(value := value_of(check, problem))])
        for cached in ("_identities", "identity"):
            vars(self).pop(cached, None)

    def check(self, problems: Sequence[ProblemSpec], *, is_only_score: bool = True) -> None:
        """Raise InputError if a case couldn't be graded. Unless checks are the only score, all may skip a case."""
        self.study(problems)
        unchecked = dict(enumerate(problems))
        for check in self.checks:
            check.files()
            _check_templates(check, problems)
            used = [place for place, problem in enumerate(problems) if _can_grade(check, problem)]
            if problems and not used:
                raise InputError(_nothing_to_check(check, problems[0]))
            for place in used:
                unchecked.pop(place, None)
        if self and is_only_score and unchecked:
            raise InputError(_nothing_to_check(self.checks[0], next(iter(unchecked.values()))))

    def values(self, problem: ProblemSpec) -> list[str]:
        """What the checks take from the case, and no proposed prompt may hold."""
        from_case = [check for check in self.checks if check.keys.value is None or check.columns]
        values = [value for check in from_case if not _is_empty(value := value_of(check, problem))]
        several = (item for value in values if isinstance(value, list) for item in value if isinstance(item, str))
        return [*map(as_text, values), *filter(None, several)]

    async def grade(
        self,
        problem: ProblemSpec,
        trace: dict[str, Any],
        templates: Mapping[str, str],
        ask: Ask,
    ) -> Grading:
        """A judge isn't asked again for a grade that the trace has from the same judge and rubric."""
        answer, prompt = Answer.of(trace), "\n".join(templates.values())
        earlier = [*trace.pop("earlier_grades", ()), *trace.get("grades", ())]
        paid_for = {entry["by"]: entry for entry in earlier if "judge" in entry and "error" not in entry}
        entries: list[Entry] = []
        for check, identity in zip(self.checks, self._identities, strict=True):
            value = value_of(check, problem)
            entry = {"name": check.name, "check": check.name, "type": check.keys.type, "by": identity}
            entry["expected"] = as_text(value)[:MAX_SHOWN]
            if identity in paid_for:
                entries.append(paid_for[identity] | entry)
                continue
            skipped = entry | {"value": None, "reason": "Skipped, since the case gives it nothing to check."}
            if check.needs_value and _is_empty(value):
                entries.append(skipped)
                continue
            try:
                grades = await check.grade(Context(answer, check.read(value), problem, prompt, ask))
            except (NotGraded, InputError) as error:
                entries.append(skipped | {"reason": str(error), "error": True, **getattr(error, "details", {})})
                continue
            entries += [
                entry | {"name": name, "value": grade.value, "reason": grade.reason, **grade.details}
                for name, grade in grades.items()
            ] or [skipped]
        trace.update(grades=entries, graded_by=self.identity)
        if unused := [entry for identity, entry in paid_for.items() if identity not in self._identities]:
            trace["earlier_grades"] = unused[-EARLIER_GRADES:]
        return apply_corrections(trace, {})


def apply_corrections(trace: dict[str, Any], corrections: Mapping[str, Mapping[str, Any]]) -> Grading:
    """`corrections` maps the name of a value to a person's grade: its `value`, and whatever else should be kept."""
    for entry in trace["grades"]:
        entry.pop("correction", None)
        if entry["name"] in corrections:
            entry["correction"] = dict(corrections[entry["name"]])
    grading = Grading.of(trace["grades"])
    trace["passed"] = None if grading.error else grading.passed
    return grading


def counted_value(entry: Entry) -> float | None:
    value: float | None = entry.get("correction", entry)["value"]
    return value


def grades_brief(trace: Mapping[str, Any]) -> str:
    """For the optimizer: how each check went and why. No rubric is in it."""
    lines = []
    for entry in trace.get("grades", ()):
        if (value := counted_value(entry)) is not None:
            reason = "A person graded it." if value != entry["value"] else entry["reason"][:1000]
            lines.append(f"Check {entry['name']}: {'Passed.' if value == 1 else 'Failed.'} {reason}".strip())
    return "\n".join(lines)


def value_of(check: Check, problem: ProblemSpec) -> object:
    """A value that is one placeholder is that column as it stands, so a list stays a list."""
    template = check.keys.value
    if template is None:
        return problem.data.get("expected")
    if not (names := check.columns):
        return template
    if ONE_PLACEHOLDER.fullmatch(template):
        for name, value in problem.data.items():
            if column_key(name) in names:
                return value
    columns = input_columns(problem) | {"expected": expected_text(problem)}
    texts = {name: fill(written := f"{{{{{name}}}}}", columns).replace(written, "") for name in names}
    if not all(text.strip() for text in texts.values()):
        return None
    if ONE_PLACEHOLDER.fullmatch(template):
        return fill(template.strip(), columns)
    return fill(template, columns | {name: check.quote(text) for name, text in texts.items()})


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check_templates(check: Check, problems: Sequence[ProblemSpec]) -> None:
    """A value's column may be absent from some cases, which are then skipped. A rubric's may not."""
    place = f"The check {check.name!r}"
    for template in check.templates:
        if template is not check.keys.value:
            check_columns("The rubric", template, problems, exempt=["expected"])
            continue
        known = {column_key(name) for problem in problems for name in problem.data} | {"id", "category"}
        for name in sorted(check.columns):
            if name not in known and name.partition(".")[0] not in known:
                raise InputError(f"{place} has {{{{{name}}}}}, but no case has that column. {suggestion(name, known)}")
        check_columns(place, template, problems[:1], exempt=check.columns)


def _can_grade(check: Check, problem: ProblemSpec) -> bool:
    if _is_empty(value := value_of(check, problem)):
        return not check.needs_value
    try:
        if check.keys.value != AS_IT_STANDS and value is not check.keys.value:
            _refuse_mistaken(check, value)
        check.read(value)
    except InputError as error:
        source = "`expected`" if check.keys.value is None else f"the value of the check {check.name!r}"
        raise InputError(f"In {source} of the case {problem.name!r}, {error}") from None
    return True


def _refuse_mistaken(check: Check, value: object) -> None:
    """A cell that the check could read, but that no right reply would pass."""
    is_list = not isinstance(check, Json) and isinstance(value, list | str) and value
    for text in right_answers(value) if is_list else [as_text(value)]:
        if SPREADSHEET_ERROR.fullmatch(text):
            raise InputError(f"{text!r} is a spreadsheet's error. Mend the cell. {IF_MEANT}")
        if written := OTHER_TOOL.match(text):
            ours = list(OTHER_TOOLS.values())[(written.lastindex or 1) - 1]
            raise InputError(
                f"{written[0]!r} is another tool's way to name a check, which Kibitzer doesn't read. Keep only the "
                f"value in the cell, and use the check {ours!r}. {IF_MEANT}"
            )
    if check.keys.value is None and check.reads_expected and not check.asks_judge:
        refuse_worked_answer(value)


def _nothing_to_check(check: Check, problem: ProblemSpec) -> str:
    if check.keys.value is None and "expected" not in problem.data:
        return how_to_name_answers(problem)
    lack = "`expected`" if check.keys.value is None else f"value for the check {check.name!r}"
    return f"The case {problem.name!r} has an empty {lack}, so {check.keys.type!r} has nothing to check against."
