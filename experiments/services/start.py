"""Starting work. These only insert rows; a worker or a command does the rest."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from experiments.checks.judge import JUDGE
from experiments.digest import digest
from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Iteration, ReviewItem, Run, Version, Work
from experiments.models.versions import ANOTHER_JUDGE, is_simulated_spec, tidied, version_of
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import pipeline_for
from experiments.planning.opening import open_iteration, open_runs
from experiments.planning.regrading import behind
from experiments.planning.roster import quoted_in, roster
from experiments.planning.surprise import expectations
from experiments.planning.sweep import default_seeds, open_sweep
from experiments.planning.trials import open_run, plan_batch
from experiments.providers.registry import check_spec, default_concurrency
from experiments.runner.broker import publish_on_commit
from experiments.services.approval import carried_over
from experiments.services.experiments import current_problems, failed_to_answer
from experiments.services.limits import Limits, apply_limits
from experiments.services.loading import files_changed
from experiments.services.review import MAX_COMMENT
from experiments.services.sweeps import SweepChoice
from experiments.text import checked_text

PROGRAM_CONCURRENCY = 4
MAX_SEEDS = 10_000
MAX_STEPS = 1000
FEWEST_SEARCH_TRIALS, MAX_SEARCH_TRIALS = 40, 100_000
USEFUL_TRIALS = 30  # for each problem: the most that a search under a budget alone will run
State = ReviewItem.State


@transaction.atomic
def start_run(experiment: Experiment, seeds: int, limits: Limits) -> Work:
    check_count(seeds, "seeds", MAX_SEEDS)
    experiment = locked_and_ready(experiment)
    live = experiment.live_version.spec
    experiment.pipeline.check(live, current_problems(experiment))
    work = new_work(experiment, Work.Kind.RUN, [live], limits, seeds=seeds)
    plan_benchmark(work, experiment.live_version)
    return work


def plan_benchmark(work: Work, version: Version) -> None:
    experiment = work.experiment
    edition = experiment.problem_set.edition
    quoted = quoted_in(experiment, edition, version)
    entries = roster(experiment, edition, quoted)
    if quoted and not entries:
        raise InputError(
            "The prompts quote every case, and a quoted case is not scored. Add cases that they don't quote."
        )
    run = open_run(work, version, Run.Purpose.BENCHMARK, edition, unscored=quoted)
    plan_batch(work, [(run, dict.fromkeys(entries, work.options["seeds"]))])


def start_campaign(experiment: Experiment, steps: int, limits: Limits, model: str | None = None) -> Work:
    check_count(steps, "steps", MAX_STEPS)
    return _new_campaign(experiment, limits, model, steps=steps)


@transaction.atomic
def start_search(experiment: Experiment, trials: int | None, limits: Limits, model: str | None = None) -> Work:
    """Without a number of trials, it is the budget that ends it."""
    from experiments.planning.search_budget import check_budget

    if trials is not None and limits.max_trials is None:
        limits = replace(limits, max_trials=search_trials(experiment, trials))
    work = _new_campaign(experiment, limits, model, trials=search_trials(experiment, trials))
    check_budget(work.experiment, work.options["model"], work.budget)
    return work


def search_trials(experiment: Experiment, trials: int | None) -> int:
    if trials is None:
        trials = min(max(USEFUL_TRIALS * experiment.problem_set.current_revisions().count(), 1000), MAX_SEARCH_TRIALS)
    if not FEWEST_SEARCH_TRIALS <= trials <= MAX_SEARCH_TRIALS:
        raise InputError(f"A search takes from {FEWEST_SEARCH_TRIALS} to {MAX_SEARCH_TRIALS:,} trials.")
    return trials


@transaction.atomic
def _new_campaign(experiment: Experiment, limits: Limits, model: str | None, **size: int) -> Work:
    experiment = locked_and_ready(experiment)
    model = model or experiment.optimizer_model
    check_spec(model)
    live, problems = experiment.live_version.spec, current_problems(experiment)
    experiment.pipeline.check(live, problems)
    if all(problem.split == "held-out" for problem in problems):
        raise InputError(f"Every problem of {experiment} is held out, so the optimizer has nothing to learn from.")
    return new_work(experiment, Work.Kind.CAMPAIGN, [live], limits, model=model, **size)


@transaction.atomic
def leave_out(iteration: Iteration, numbers: Collection[int], author: User | None, limits: Limits) -> Iteration:
    """Measure a search's change again without some of its edits, which are numbered from 1, as a new iteration."""
    from experiments.planning.search_verdict import edits_without, reason_for

    experiment = locked_and_ready(iteration.experiment)
    if not ReviewItem.objects.filter(iteration=iteration, state=State.AWAITING).exists():
        raise Conflict("Edits can be left out only of an iteration that awaits a decision.")
    spec, edits = edits_without(iteration, numbers)
    candidate = version_of(experiment, spec)
    if twin := candidate.proposed_in.filter(parent=iteration.parent, item__isnull=False).first():
        raise Conflict(f"That change is already {twin}.")
    work = new_work(experiment, Work.Kind.PROPOSE, [iteration.parent.spec, spec], limits)
    same = {name: getattr(iteration, name) for name in ("base", "optimizer_model", "kept_back", "policy")}
    left_out = f"It is {iteration} without edit {', '.join(map(str, sorted(set(numbers))))}."
    reason = f"{reason_for(edits)}\n\n{left_out}"
    return open_iteration(work, iteration.parent, candidate, reason=reason, author=author, edits=edits, **same)


@transaction.atomic
def propose(
    experiment: Experiment, spec: VersionSpec, reason: str, author: User | None, limits: Limits, **details: Any
) -> Iteration:
    """Put a person's change to the live version through the gate and into review."""
    reason = checked_text(reason, "The reason", MAX_COMMENT)
    experiment = locked_and_ready(experiment)
    parent = experiment.live_version
    check_proposal(experiment, spec)
    candidate = version_of(experiment, spec)
    work = new_work(experiment, Work.Kind.PROPOSE, [parent.spec, spec], limits)
    return open_iteration(work, parent, candidate, reason=reason, author=author, **details)


@transaction.atomic
def compare(
    experiment: Experiment,
    a: VersionSpec,
    b: VersionSpec,
    limits: Limits,
    seeds: int | None = None,
    require: str = "better",
    margin: float | None = None,
    **options: Any,
) -> Iteration:
    """A verdict on `b` against `a` that enters no queue and can't go live."""
    policy = checked_policy(experiment, seeds, require, margin)
    experiment = locked_and_ready(experiment)
    check_comparison(experiment, a, b)
    parent, candidate = version_of(experiment, a), version_of(experiment, b)
    work = new_work(experiment, Work.Kind.COMPARE, [a, b], limits, **options)
    return open_iteration(work, parent, candidate, policy=policy)


@transaction.atomic
def start_sweep(experiment: Experiment, choices: Sequence[SweepChoice], seeds: int | None, limits: Limits) -> Work:
    experiment = locked_and_ready(experiment)
    seeds = checked_sweep(experiment, choices, seeds)
    rows = [
        {"model": model, "prompts": name, "version": version_of(experiment, spec).pk} for model, name, spec in choices
    ]
    work = new_work(experiment, Work.Kind.SWEEP, [choice.spec for choice in choices], limits, seeds=seeds, rows=rows)
    open_sweep(work)
    return work


def checked_sweep(experiment: Experiment, choices: Sequence[SweepChoice], seeds: int | None) -> int:
    """Returns the number of seeds."""
    live, problems = experiment.live_version.spec, current_problems(experiment)
    seeds = default_seeds(len(problems)) if seeds is None else seeds
    check_count(seeds, "seeds", MAX_SEEDS)
    experiment.pipeline.check(live, problems)
    for choice in choices:
        check_change(experiment, live, choice.spec)
    return seeds


def reapply(iteration: Iteration, author: User | None, limits: Limits) -> Iteration:
    """Carry a stale iteration's change over to the live version, and measure it as a new iteration."""
    with transaction.atomic():
        experiment = locked_and_ready(iteration.experiment)
        item = ReviewItem.objects.filter(iteration=iteration, state__in=[State.STALE, State.CONFLICT])
        if not item.exists():
            raise Conflict("Only a stale iteration can be reapplied.")
        merged = carried_over(iteration, experiment.live_version)
        if isinstance(merged, VersionSpec):
            item.update(state=State.REAPPLIED, note="")
            details: dict[str, Any] = {"reapplies": iteration, "optimizer_model": iteration.optimizer_model}
            # With the problems that a search kept back, since what chose a change never confirms it.
            details |= {"kept_back": iteration.kept_back, "policy": iteration.policy}
            return propose(experiment, merged, iteration.reason, author, limits, **details)
        item.update(**merged._asdict())
    raise Conflict(merged.note)


@transaction.atomic
def measure_again(iteration: Iteration, limits: Limits) -> Work:
    """Only after `incomplete`: measuring until a verdict pleases would make any change look better in the end."""
    experiment = locked_and_ready(iteration.experiment)
    item = ReviewItem.objects.filter(iteration=iteration, state=State.AWAITING, verdict="incomplete")
    if not item.update(state=State.MEASURING):
        raise Conflict("Only an incomplete iteration that awaits a decision can be measured again.")
    work = new_work(experiment, Work.Kind.PROPOSE, [iteration.parent.spec, iteration.candidate.spec], limits)
    open_runs(iteration, work)
    experiment.refresh_staleness()
    return work


@transaction.atomic
def start_regrade(experiment: Experiment, limits: Limits) -> Work:
    """Apply the present checks to every stored answer. Only a judge is called."""
    experiment = locked_and_ready(experiment)
    grader = experiment.pipeline.grader
    if not grader:
        raise InputError(f"{experiment} has no checks, so there is nothing to regrade.")
    experiment.pipeline.check(experiment.live_version.spec, current_problems(experiment))
    # Where a check failed, it gets another try.
    experiment.trials.filter(status=RUNTIME_ERROR).exclude(graded_by="").update(graded_by="")
    answers = behind(experiment.trials.all(), grader).count()
    return new_work(experiment, Work.Kind.REGRADE, [], limits, answers=answers)


def check_count(count: int, what: str, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(f"The number of {what} must be from 1 to {most:,}.", field=what)


def checked_policy(experiment: Experiment, seeds: int | None, require: str, margin: float | None) -> dict[str, Any]:
    from experiments.gate import Policy

    if seeds is not None:
        check_count(seeds, "seeds", MAX_SEEDS)
    given: dict[str, Any] = {"seeds": seeds, "require": require, "margin": margin}
    policy = {name: value for name, value in given.items() if value is not None}
    Policy.of(policy)
    quality = sum(
        metric.weight * (metric.high - metric.low) for metric in experiment.metrics.values() if metric.weight > 0
    )
    if margin is not None and 0 < quality <= margin:
        raise InputError(
            f"A margin of {margin:g} would let any loss pass, since full marks add only {quality:g} to the score. "
            f"For {margin:g}% of that, write {margin * quality / 100:g}.",
            field="margin",
        )
    return policy


def check_proposal(experiment: Experiment, candidate: VersionSpec) -> None:
    live = experiment.live_version
    check_change(experiment, live.spec, candidate)
    if digest(tidied(candidate).as_dict()) == live.digest:
        raise InputError(f"Nothing differs from the live version, {live}.")


def check_comparison(experiment: Experiment, a: VersionSpec, b: VersionSpec) -> None:
    pipeline_for(a.checkout, experiment.pipeline).check(tidied(a), current_problems(experiment))
    check_change(experiment, a, b)


def check_change(experiment: Experiment, parent: VersionSpec, candidate: VersionSpec) -> None:
    from experiments.optimizer.invariants import edit_violations

    for model in candidate.models.values():
        check_spec(model)
    changed = {role: model for role, model in candidate.models.items() if model != parent.models.get(role)}
    for role, model in changed.items():
        if (old := parent.models.get(role)) and failed_to_answer(experiment, old):
            raise InputError(
                f"{old} has never answered, so there is nothing to compare {model} with. If its name was mistyped, "
                f"replace it on the Models tab or with `kibitzer models {experiment} --correct {role}={model}`. "
                "If it can be reached now, start a run first."
            )
    if JUDGE in changed:
        raise InputError(ANOTHER_JUDGE)
    if changed and (is_simulated_spec(parent) or is_simulated_spec(candidate)):
        raise InputError(
            "The practice model's scores are simulated, so they can't be compared with a real model's. "
            "Make a new experiment with `kibitzer new NAME --from FILE.toml --model SPEC`, or on the site."
        )
    parent, candidate = tidied(parent), tidied(candidate)
    if parent != candidate and (
        violations := edit_violations(experiment.pipeline, parent, candidate, current_problems(experiment))
    ):
        raise InputError("\n".join(violations))


def locked_and_ready(experiment: Experiment) -> Experiment:
    experiment = Experiment.objects.lock(experiment.pk)
    if files_changed(experiment):
        raise Conflict(f"The files of {experiment} have changed. Load them with `kibitzer reload {experiment}`.")
    experiment.note_program()
    return experiment


def new_work(
    experiment: Experiment, kind: Work.Kind, versions: Sequence[VersionSpec], limits: Limits, **options: Any
) -> Work:
    if experiment.archived and kind != Work.Kind.COMPARE:  # That enters no queue, and is what `ci` runs.
        raise Conflict(
            f"{experiment} is archived. Restore it on its Manage tab, "
            f"or with `kibitzer archive {experiment} --restore`."
        )
    models = {model for version in versions for model in version.models.values()}
    judges = set(experiment.pipeline.grader.models.values())
    work = Work(
        experiment=experiment,
        kind=kind,
        options=options,
        model_specs=sorted(models | judges | ({options["model"]} if "model" in options else set())),
        identity=experiment.pipeline.identity(),
        weights=experiment.weights,
        experiment_edition=experiment.edition,
        concurrency=min(map(default_concurrency, models | judges))
        if models or (judges and kind == Work.Kind.REGRADE)
        else PROGRAM_CONCURRENCY,
    )
    apply_limits(work, limits)
    work.estimates = expectations(work, versions)
    work.save()
    publish_on_commit(work.pk)
    return work
