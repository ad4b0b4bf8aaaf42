"""A campaign that searches: setting problems aside, and carrying out the moves of its policy."""

from dataclasses import replace
from statistics import fmean

from pydantic import TypeAdapter

from experiments.digest import digest
from experiments.gate import trial_score
from experiments.metric import Metric
from experiments.models import Lease, Problem, Search, Trial, Version, Work
from experiments.models.bulk import in_chunks
from experiments.models.versions import versions_of
from experiments.optimizer.answers import Answers
from experiments.optimizer.asking import add_idea
from experiments.optimizer.edits import Edit
from experiments.optimizer.findings import Attempt, Findings
from experiments.optimizer.invariants import examples_allowed
from experiments.optimizer.propose import Proposal
from experiments.optimizer.search import MOST_PROBLEMS, Purse, largest_sample, move
from experiments.optimizer.search_state import START, Consultation, Idea, State, TrialScore
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.briefing import gather_findings, quality_of, training_trials, tried_versions
from experiments.planning.consulting import (
    OptimizerStep,
    paused_by_change,
    top_of_stack,
    why_all_were_refused,
    why_it_cannot_work,
)
from experiments.planning.regrading import behind
from experiments.planning.reuse import Finished, reusable
from experiments.planning.roster import Entry, quoted_in, roster
from experiments.planning.search_budget import affordable
from experiments.planning.search_verdict import conclude, verdict_trials
from experiments.planning.trials import plan_search_trials

ENOUGH_KEPT_BACK = 100
RESERVE_EVERY = 4  # trials: the training sample can't afford to grow beyond one problem for so many
LATEST_IDEAS = 10
STATE = TypeAdapter(State)


def state_of(search: Search) -> State:
    return STATE.validate_python(search.state)


def next_move(work: Work, lease: Lease) -> OptimizerStep | None:
    search = Search.objects.filter(campaign=work, experiment_edition=work.experiment_edition).first()
    if work.iterations.exists():
        ending = state_of(work.search).ending
        with lease.writing() as work:
            work.end(f"{ending} Its best candidate is up for review.")
    elif search is None:
        _begin(work, lease)
    elif (state := state_of(search)).questions:
        return _consult(work, lease, search, state)
    elif state.stage == "done":
        conclude(work, lease, search, state)
    else:
        _go_on(work, lease, search, state)
    return None


def _go_on(work: Work, lease: Lease, search: Search, state: State) -> None:
    if state.orders:
        rows = work.trials.done().filter(batch=work.batch).order_by("id").values_list("id", "metrics", "status")
        if len(rows) < len(state.orders):  # Resuming cancelled them, because the pipeline had changed.
            return _begin(work, lease)
        weights = work.experiment.metrics
        state.record(_result(pk, metrics, status == RUNTIME_ERROR, weights) for pk, metrics, status in rows)
    purse = affordable(work)
    move(state, Purse(purse.trials - verdict_trials(work, search, state.trials + purse.trials), purse.calls))
    entries = {entry.name: entry for entry in roster(work.experiment, search.problems_edition)}
    with lease.writing() as work:
        if not paused_by_change(work):
            tried = dict.fromkeys(order.candidate for order in state.orders)
            versions = dict(zip(tried, versions_of(work.experiment, list(map(state.spec, tried))), strict=True))
            plan_search_trials(work, [(versions[candidate], entries[name]) for candidate, name in state.orders])
            _save(search, state)
    return None


def _save(search: Search, state: State) -> None:
    search.state = STATE.dump_python(state, mode="json")
    search.save()


def _result(trial: int, metrics: dict[str, float], crashed: bool, weights: dict[str, Metric]) -> TrialScore:
    return TrialScore(trial, trial_score(metrics, crashed, weights), quality_of(metrics, crashed, weights))


def _begin(work: Work, lease: Lease) -> None:
    experiment = work.experiment
    edition, base = experiment.problem_set.edition, top_of_stack(experiment)
    parent = base.candidate if base else experiment.live_version
    findings = gather_findings(experiment, parent)
    training, kept_back = _set_aside(work, roster(experiment, edition, quoted_in(experiment, edition, parent)))
    size = largest_sample(work.options["trials"])
    training, reserve = training[:size], training[size : min(work.options["trials"] // RESERVE_EVERY, MOST_PROBLEMS)]
    examples = examples_allowed(
        experiment.pipeline, Answers(experiment.pipeline, findings.problems), parent.spec, len(training)
    )
    problems = {entry.name: entry.category for entry in training}
    state = State(f"{parent.digest}/{experiment.work.count()}", parent.spec, problems, examples)
    state.reserve = {entry.name: entry.category for entry in reserve}
    stored = _stored_trials(work, parent, training)
    state.candidates[START].results = {
        name: [_result(trial.id, trial.metrics, trial.crashed, experiment.metrics) for trial in trials]
        for name, trials in stored.items()
        if trials
    }
    fault = why_it_cannot_work(experiment.pipeline, findings)
    if not (training and kept_back):
        fault = (
            "Stopped because a search needs problems to learn from, and others to keep back for its verdict that the "
            "optimizer has never seen. Add held-out or training problems, or go step by step."
        )
    with lease.writing() as work:
        if fault:
            return work.end(fault, Work.State.CANCELLED)
        if paused_by_change(work) or work.experiment.problem_set.edition != edition:
            return None
        for chunk in in_chunks([trial.id for trials in stored.values() for trial in trials]):
            Trial.objects.filter(pk__in=chunk).update(briefed=True)
        for chunk in in_chunks([entry.revision_id for entry in training + reserve]):
            Problem.objects.filter(revisions__in=chunk).update(seen_by_optimizer=True)
        editions = {"problems_edition": edition, "experiment_edition": work.experiment_edition}
        names = [entry.name for entry in kept_back]
        return _save(Search(campaign=work, parent=parent, base=base, kept_back=names, **editions), state)


def _stored_trials(work: Work, parent: Version, training: list[Entry]) -> dict[str, list[Finished]]:
    """Up to two of each problem, among those that the present checks have graded."""
    experiment, grader = work.experiment, work.experiment.pipeline.grader
    experiment.study_cases()
    outdated = set(behind(experiment.trials.all(), grader).values_list("id", flat=True)) if grader else set()
    found = reusable(experiment, parent, work.identity, training)
    return {entry.name: [trial for trial in trials if trial.id not in outdated][:2] for entry, trials in found.items()}


def _set_aside(work: Work, entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The problems to search on and those to keep back, each in random order.

    Critical problems are kept back first, since only the verdict can refuse a change for breaking one. Where few are
    held out, training problems that no optimizer has seen make up the number.
    """
    problems = work.experiment.problem_set.problems
    seen = set(problems.filter(seen_by_optimizer=True).values_list("name", flat=True))
    entries = sorted(entries, key=lambda entry: (not entry.critical, digest(["search", entry.name])))
    kept = [entry for entry in entries if entry.held_out or entry.critical]
    unseen = [entry for entry in entries if not (entry.held_out or entry.critical or entry.name in seen)]
    kept += unseen[: max(min(len(entries) // 3, ENOUGH_KEPT_BACK) - len(kept), 0)]
    apart = set(kept)
    return [entry for entry in entries if entry not in apart], kept


def _consult(work: Work, lease: Lease, search: Search, state: State) -> OptimizerStep:
    experiment = work.experiment
    common = gather_findings(experiment, search.parent, search.problems_edition, set(search.kept_back))
    answers = Answers(experiment.pipeline, common.problems)
    wholes = [idea for idea in state.ideas if idea.whole is None]
    attempts = [*common.attempts, *(_attempt(state, idea) for idea in wholes[-LATEST_IDEAS:])]
    earlier = tried_versions(experiment)
    lines = {
        line: (
            replace(common, parent=state.spec(line), scores=_scores(state, line), attempts=attempts),
            [*earlier, *(state.spec(idea.candidate) for idea in wholes if idea.parent == line)],
        )
        for line in state.lines
    }

    def worst(question: Consultation, problem: str) -> int:
        return min(state.candidates[question.parent].results[problem], key=lambda result: result.quality).trial

    trials = training_trials(
        [
            worst(question, problem)
            for question in state.questions
            for problem in question.failures + question.successes
        ],
        common.weights,
    )

    def brief(question: Consultation) -> Findings:
        failures, successes = (
            [trials[worst(question, problem)] for problem in problems]
            for problems in (question.failures, question.successes)
        )
        return replace(lines[question.parent][0], failures=failures, successes=successes)

    def take_up(work: Work, proposals: list[Proposal]) -> None:
        for question, proposal in zip(state.questions, proposals, strict=False):
            if proposal.candidate:
                parent = lines[question.parent][0].parent
                quotes = [problem.name for problem in answers.newly_quoted(parent, proposal.candidate)]
                add_idea(state, question, Edit.between(parent, proposal.candidate), proposal.reason, quotes)
        state.questions = []
        _save(search, state)
        if not state.ideas:
            work.end(why_all_were_refused(work), Work.State.CANCELLED)

    questions = [(brief(question), lines[question.parent][1]) for question in state.questions]
    return OptimizerStep.of(work, lease, answers, questions, take_up)


def _attempt(state: State, idea: Idea) -> Attempt:
    parts = [each for each in state.ideas if each.whole is not None and state.ideas[each.whole] is idea]
    verdict = (
        "kept." if not idea.fate else "partly kept." if any(not p.fate for p in parts) else f"dropped. {idea.fate}"
    )
    return Attempt(state.spec(idea.parent), state.spec(idea.candidate), idea.reason, verdict)


def _scores(state: State, line: int) -> dict[str, dict[str, float]]:
    by_category: dict[str, list[float]] = {}
    for problem in state.scored(line):
        by_category.setdefault(state.problems[problem], []).append(state.candidates[line].mean(problem))
    return {category: {"score": fmean(scores)} for category, scores in by_category.items()}
