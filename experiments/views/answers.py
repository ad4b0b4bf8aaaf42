"""The table of answers on an iteration's page and on a run's. Nothing here needs a request."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q

from experiments.checks.base import Answer
from experiments.models import Experiment, Iteration, Measurement, ProblemRevision, Run, Trace, Trial
from experiments.models.bulk import among
from experiments.pipelines.columns import excerpt
from experiments.planning.case_index import Case, cases_of_run, cases_of_verdict
from experiments.problems.rows import as_text
from experiments.services.cases import KnownAnswers
from experiments.templatetags.diffs import side_by_side

ROWS_A_PAGE = 20
MOST_CAUSES = 8
MOST_CHOICES = 200
LONGEST_SEARCH = 200
NOT_INPUTS = ("id", "category", "expected")
VERDICT_TABS = {
    "broken": "Broke",
    "fixed": "Fixed",
    "failing": "Still failing",
    "lost": "Lowered",
    "gained": "Improved",
    "noise": "Within noise",
    "passing": "Passing",
    "untried": "Not tried",
    "untouched": "Not touched",
}
RUN_TABS = {"failing": "Failing", "flaky": "Flaky", "never": "Never passed", "passing": "Passing", "untried": "Not run"}
ALWAYS_SHOWN = 3  # Of the tabs. The others appear only where they have a case.
ABOUT = {
    "noise": "These failed at times on one side only, which may be chance.",
    "flaky": "These passed on some seeds and failed on others.",
    "never": "No version has ever passed these. Often the expected answer is wrong.",
}
FILTERS = {"category": "Any category", "label": "Any label", "check": "Any failed check"}


@dataclass
class Side:
    """One version's answer to one case."""

    title: str
    trial: Trial | None
    passed: int
    tried: int
    html: str = ""

    @cached_property
    def trace(self) -> dict[str, Any]:
        return self.trial.trace.data if self.trial and hasattr(self.trial, "trace") else {}

    @cached_property
    def answer(self) -> str:
        return excerpt(_answer_in(self.trace))

    @property
    def reasoning(self) -> str:
        return excerpt(self.trace.get("reasoning", ""), 4000)


@dataclass
class AnswerRow:
    case: Case
    revision: ProblemRevision
    sides: list[Side]
    doubt: str = ""  # About an expected answer that has been edited since.

    @property
    def inputs(self) -> list[tuple[str, str]]:
        return inputs_of(self.revision)

    @property
    def expected(self) -> str:
        return excerpt(as_text(self.revision.data.get("expected")), 800)

    @property
    def edited(self) -> ProblemRevision | None:
        """The case as it is now, if that isn't what was measured."""
        problem = self.revision.problem
        return problem.revision if problem.revision_id != self.revision.pk else None


def inputs_of(revision: ProblemRevision) -> list[tuple[str, str]]:
    columns = ((name, _readable(value)) for name, value in revision.data.items() if name not in NOT_INPUTS)
    return [(name, excerpt(text, 800)) for name, text in columns if text]


def of_iteration(iteration: Iteration, measurement: Measurement, chosen: Mapping[str, Any]) -> dict[str, Any]:
    cases, report = cases_of_verdict(measurement), measurement.report
    groups: dict[str, list[Case]] = {name: [] for name in VERDICT_TABS}
    for case in cases:
        groups[case.group].append(case)
    if report["missing"]:
        why_untried = "its trials didn’t finish"
    else:
        why_untried = "a random sample settled the verdict" if report["overall"] else "the candidate was dropped early"
    titles = [f"Before, {iteration.parent}", f"After, {iteration.candidate}"]
    table = _table(iteration.experiment, cases, groups, VERDICT_TABS, titles, chosen)
    return table | {
        "why_untried": why_untried,
        "untried": len(groups["untried"]),
    }


def of_run(run: Run, chosen: Mapping[str, Any]) -> dict[str, Any]:
    cases = cases_of_run(run)
    groups = {name: [case for case in cases if case.group == name] for name in RUN_TABS}
    if run.experiment.pipeline.grader:
        passed = set(run.experiment.trials.filter(status="PASSED").values_list("revision", flat=True).distinct())
        groups["never"] = [case for case in groups["failing"] if case.revision_id not in passed]
    else:
        del groups["never"]
    groups["failing"] = [case for case in cases if case.cause]
    table = _table(run.experiment, cases, groups, RUN_TABS, ["Answer"], chosen)
    return table | {"why_untried": "its trials didn’t finish", "by_cause": True}


def _table(
    experiment: Experiment,
    cases: list[Case],
    groups: Mapping[str, list[Case]],
    tabs: Mapping[str, str],
    titles: Sequence[str],
    chosen: Mapping[str, Any],
) -> dict[str, Any]:
    wanted = {name: chosen[name] for name in (*FILTERS, "cause", "q") if chosen.get(name)}
    matching = {case.revision_id for case in _narrowed(experiment, cases, wanted)}
    found = {name: [case for case in group if case.revision_id in matching] for name, group in groups.items()}
    tab = chosen.get("show", "")
    if tab not in groups:
        tab = next((name for name in found if found[name]), next(iter(found)))
    page = Paginator(found[tab], ROWS_A_PAGE).get_page(chosen.get("page"))
    rows = rows_of(list(page), titles)
    if edited := [row for row in rows if row.edited]:
        labels = KnownAnswers(experiment.problem_set)
        for row in edited:
            row.doubt = labels.doubt(row.revision.problem)
    causes = Counter(case.cause for case in found[tab] if case.cause and tab != "untried")
    choices = {
        "category": {case.category for case in cases},
        "label": {case.label for case in cases},
        "check": {check for case in cases for check in case.checks},
    }
    return {
        "tabs": [
            (name, title, len(found[name]))
            for place, (name, title) in enumerate(tabs.items())
            if name in groups and (groups[name] or place < ALWAYS_SHOWN)
        ],
        "tab": tab,
        "about": ABOUT.get(tab, ""),
        "wanted": wanted,
        "filters": [
            (
                name,
                anything,
                sorted({*sorted(choices[name])[:MOST_CHOICES], wanted.get(name, "")} - {""}),
                wanted.get(name),
            )
            for name, anything in FILTERS.items()
            if len(choices[name] - {""}) > 1 or name in wanted
        ],
        "causes": causes.most_common(MOST_CAUSES),
        "cause_counts": causes,
        "page": page,
        "rows": rows,
    }


def rows_of(cases: Sequence[Case], titles: Sequence[str]) -> list[AnswerRow]:
    revisions = ProblemRevision.objects.select_related("problem__revision").in_bulk([c.revision_id for c in cases])
    trials = Trial.objects.select_related("trace").in_bulk([side[0] for case in cases for side in case.sides])
    rows = []
    for case in cases:
        sides = [
            Side(title, trials.get(pk), passed, tried)
            for title, (pk, passed, tried, _) in zip(titles, case.sides, strict=True)
        ]
        answered = [side for side in sides if side.answer]
        if answered:  # One alone is set beside itself, so that nothing in it is marked.
            answered[0].html, answered[-1].html = side_by_side(answered[0].answer, answered[-1].answer)
        rows.append(AnswerRow(case, revisions[case.revision_id], sides))
    return rows


def _narrowed(experiment: Experiment, cases: list[Case], wanted: Mapping[str, str]) -> list[Case]:
    for name in wanted.keys() & {"category", "label", "cause"}:
        cases = [case for case in cases if getattr(case, name) == wanted[name]]
    if "check" in wanted:
        cases = [case for case in cases if wanted["check"] in case.checks]
    if words := search_words(wanted):
        hits = revisions_holding(experiment, words)
        answers = _in_answers({side[-1] for case in cases for side in case.sides}, words)
        hits.update(case.revision_id for case in cases if answers for side in case.sides if side[-1] in answers)
        cases = [case for case in cases if case.revision_id in hits]
    return cases


def search_words(chosen: Mapping[str, Any]) -> str:
    return str(chosen.get("q", "")).strip()[:LONGEST_SEARCH].casefold()


def revisions_holding(experiment: Experiment, words: str) -> set[int]:
    revisions = ProblemRevision.objects.filter(problem__problem_set=experiment.problem_set_id)
    likely = revisions.filter(_may_hold("data", words) | _may_hold("problem__name", words))
    return {
        pk
        for pk, name, data in likely.values_list("id", "problem__name", "data")
        if words in "\n".join([name, *map(as_text, data.values())]).casefold()
    }


def _in_answers(trial_ids: Iterable[int], words: str) -> set[int]:
    likely = Trace.objects.filter(_may_hold("data", words), pk__in=among(trial_ids))
    return {pk for pk, trace in likely.values_list("pk", "data") if words in _answer_in(trace).casefold()}


def _may_hold(field: str, words: str) -> Q:
    """The database can only narrow it down: SQLite keeps JSON escaped, and ignores case only in ASCII."""
    return Q(**{f"{field}__icontains": max(re.findall(r"[a-z0-9 ]*", words), key=len)})


def _answer_in(trace: Mapping[str, Any]) -> str:
    """A program that gives no output is read by what it logged or printed."""
    if "answer" in trace or "tool_calls" in trace:
        return Answer.of({"answer": "", **trace}).with_calls
    return str(trace.get("log") or trace.get("stdout") or "")


def _readable(value: object) -> str:
    """A conversation is shown turn by turn."""
    turns = value if isinstance(value, list) else []
    if turns and all(
        isinstance(turn, dict) and isinstance(turn.get("content"), str) and "role" in turn for turn in turns
    ):
        return "\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)
    return as_text(value)
