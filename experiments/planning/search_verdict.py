"""The one iteration that a search ends with: its problems, its edits, and a verdict within what is left."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from experiments.errors import InputError
from experiments.gate import Plan, Report
from experiments.models import Experiment, Iteration, Lease, Search, Trial, Work
from experiments.models.versions import version_of
from experiments.optimizer.edits import Edit, apply_edits
from experiments.optimizer.pruning import Effect, effects
from experiments.optimizer.search import TOO_LOW, verdict_size
from experiments.optimizer.search_state import START, Idea, State
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.briefing import quality_of
from experiments.planning.comparison import Comparison
from experiments.planning.consulting import paused_by_change
from experiments.planning.opening import open_iteration
from experiments.planning.search_budget import affordable

# The gate's trials beyond its seeds, as a share of those. It looks closely at a break that would decide the verdict.
SECOND_LOOKS, CLOSE_LOOKS = 0.1, 1.0
MOST_RECHECKED = 5
UNSETTLED = "No verdict: the search had no trials left to confirm a break that would decide it. Measure it again."


def verdict_trials(work: Work, search: Search, total: int) -> int:
    problems, seeds = verdict_size(total, len(search.kept_back))
    return math.ceil(problems * seeds * _trials_per_pair(work))


def _trials_per_pair(work: Work) -> float:
    experiment = work.experiment
    is_strict = _limits_breaks(experiment) or experiment.problem_set.problems.filter(critical=True).exists()
    return 2 * (1 + (CLOSE_LOOKS if is_strict else SECOND_LOOKS))


def _limits_breaks(experiment: Experiment) -> bool:
    return experiment.tolerated_breaks is not None or any(metric.must for metric in experiment.metrics.values())


def conclude(work: Work, lease: Lease, search: Search, state: State) -> None:
    left, rechecked = affordable(work, asks=False).trials, _untolerated_breaks(work.experiment, state)
    seeds = verdict_size(state.trials + left, len(search.kept_back))[1]
    pairs = int(left / _trials_per_pair(work))  # What the search left over goes to more problems.
    problems = max(min(len(search.kept_back), pairs - len(rechecked)), 1)
    seeds = max(min(seeds, left // (2 * (problems + len(rechecked)))), 1)
    with lease.writing() as work:
        if state.ending == TOO_LOW:
            work.end(TOO_LOW, Work.State.CANCELLED)
        elif not state.has_found:
            work.end(f"{state.ending} It found no change that gains on the training problems.")
        elif not paused_by_change(work):
            found = effects(state)
            edits = [_for_review(state.ideas[number], found.get(number)) for number in state.leader.ideas]
            open_iteration(
                work,
                search.parent,
                version_of(work.experiment, state.spec(state.lines[0])),
                base=search.base,
                reason=reason_for(edits),
                optimizer_model=work.options["model"],
                edits=edits,
                kept_back=search.kept_back[:problems] + rechecked,
                policy={"seeds": seeds, "rechecked": rechecked},
            )


def _untolerated_breaks(experiment: Experiment, state: State) -> list[str]:
    """Training problems that the best candidate seems to break against the user's rules. The gate must see them too."""
    counts_all = experiment.tolerated_breaks is not None
    strict = {name: metric for name, metric in experiment.metrics.items() if metric.must or counts_all}
    if not (strict and state.has_found):
        return []
    failed = [problem for problem in state.scored(state.lines[0]) if state.leader.fails(problem)]
    sides = [{p: side.results[p][-1].trial for p in failed} for side in (state.candidates[START], state.leader)]
    trials = Trial.objects.in_bulk([trial for side in sides for trial in side.values()])

    def passes(trial: int) -> set[str]:
        row = trials[trial]
        return {name for name, metric in strict.items() if quality_of(row.metrics, row.crashed, {name: metric}) >= 1}

    broken = [problem for problem in failed if passes(sides[0][problem]) - passes(sides[1][problem])]
    return broken[: MOST_RECHECKED + (experiment.tolerated_breaks or 0)]


def result_of(report: Mapping[str, Any]) -> dict[str, Any] | None:
    """The kept-back problems stand for new ones, so the interval is over problems, and not only over seeds."""
    interval = {end: report["carries"] and report["carries"][end] for end in ("low", "high")}
    return report["overall"]["score"] | interval if report["overall"] else None


def within_means(comparison: Comparison, plan: Plan) -> Plan | Report:
    """The gate's plan if the search can pay for it, or else a verdict from the trials that there are."""
    if plan.total <= affordable(comparison.work, asks=False).trials:
        return plan
    closed = Comparison(comparison.iteration, comparison.work, closed=True)
    answer = closed.ask_gate()
    if isinstance(answer, Report) and answer.passed and answer.broken:
        is_critical = any(comparison.entries[name].critical for name in answer.broken)
        if is_critical or _limits_breaks(comparison.work.experiment):
            stopped = closed.ask_gate(stopped=True)
            assert isinstance(stopped, Report)
            return replace(stopped, sentence=UNSETTLED)
    return answer


def _for_review(idea: Idea, effect: Effect | None) -> dict[str, Any]:
    interval = effect.interval if effect else None
    evidence = {"shown": idea.shown, "mends": idea.mends, "quotes": idea.quotes, "interval_elsewhere": interval}
    return {"reason": idea.reason, "diff": str(idea.edit), "edit": idea.edit.as_dict(), **evidence}


def edits_without(iteration: Iteration, numbers: Collection[int]) -> tuple[VersionSpec, list[dict[str, Any]]]:
    """The candidate without those edits, and the edits that are left."""
    every = dict(enumerate(iteration.edits or (), 1))
    if not (numbers and set(numbers) < every.keys()):
        raise InputError(f"Choose at least one edit to leave out and one to keep. This iteration has {len(every)}.")
    left = {number: entry for number, entry in every.items() if number not in numbers}
    edits = {number: TypeAdapter(Edit).validate_python(entry["edit"]) for number, entry in left.items()}
    spec, fitted = apply_edits(iteration.parent.spec, edits)
    if stranded := sorted(left.keys() - fitted):
        raise InputError(f"Edit {stranded[0]} rewords an edit that you left out, so leave it out too.")
    return spec, list(left.values())


def reason_for(edits: list[dict[str, Any]]) -> str:
    return str(edits[0]["reason"]) if len(edits) == 1 else f"Make {len(edits)} edits that a search found"
