"""Making experiments, changing how they are scored, and trying out their models."""

import asyncio
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q

from experiments.checks.judge import JUDGE
from experiments.errors import Conflict, InputError
from experiments.metric import ALWAYS_RECORDED, Metric
from experiments.models import Experiment, ProblemSet, StoredReply, Work
from experiments.models.versions import is_simulated_spec, tidied, version_of
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import DEFAULT_KIND, SITE_KINDS, build_pipeline
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Outage, Reply, Request, RequestRejected
from experiments.providers.prices import Price
from experiments.providers.registry import LONGEST_SPEC, PRACTICE, check_spec, is_simulated, open_provider
from experiments.services.problems import BUILTIN, builtin_set, specs_at
from experiments.text import checked_text, storable
from experiments.verdicts import dollars

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
CONNECTION_TIMEOUT = 60
MAX_WEIGHT = 1e6
MAX_TOLERATED_BREAKS = 1_000_000


def get_experiment(name: str) -> Experiment:
    experiment = Experiment.objects.select_related("live", "problem_set").filter(name=storable(name)).first()
    if experiment is None:
        known = ", ".join(Experiment.objects.order_by("archived", "name").values_list("name", flat=True)[:20])
        hint = f"There is: {known}." if known else "Make one with `kibitzer new`."
        raise InputError(f"There is no experiment called {name!r}. {hint}")
    return experiment


def get_problem_set(name: str) -> ProblemSet:
    problem_set = builtin_set() if name == BUILTIN else ProblemSet.objects.filter(name=storable(name)).first()
    if problem_set is None:
        raise InputError(f"There is no problem set called {name!r}. Add one with `kibitzer problems import`.")
    return problem_set


def current_problems(experiment: Experiment) -> list[ProblemSpec]:
    problems = specs_at(experiment.problem_set, experiment.problem_set.edition)
    if not problems:
        raise InputError(f"Every problem of the set {experiment.problem_set} is retired.")
    return problems


def create_experiment(
    name: str,
    *,
    kind: str = DEFAULT_KIND,
    problem_set: ProblemSet | None = None,
    model: str = PRACTICE,
    settings: Mapping[str, Any] | None = None,
    templates: Mapping[str, str] | None = None,
) -> Experiment:
    """Never one that runs a program: those come only from a file, on the command line."""
    if kind not in SITE_KINDS:
        raise InputError(f"The pipeline must be {' or '.join(SITE_KINDS)}. Others come from `kibitzer new --from`.")
    settings = {JUDGE: model, **(settings or {})}
    settings.pop("folder", None)  # Without one, no check can run the user's code.
    pipeline = build_pipeline(kind, settings)
    if not pipeline.grader.judges:
        del settings[JUDGE]
    spec = VersionSpec(
        templates={**pipeline.default_templates, **(templates or {})},
        hyperparameters={key: hyperparameter.default for key, hyperparameter in pipeline.hyperparameters.items()},
        models=dict.fromkeys(pipeline.roles, model),
    )
    experiment = Experiment(
        name=name,
        pipeline_kind=kind,
        settings=settings,
        problem_set=problem_set or builtin_set(),
        weights=as_weights(pipeline.metrics),
        optimizer_model=model,
    )
    return found(experiment, spec)


@transaction.atomic
def found(experiment: Experiment, spec: VersionSpec) -> Experiment:
    """Store a new experiment with its first version, which is live from the start."""
    check_new_name(experiment.name)
    check_spec(experiment.optimizer_model)
    if storable(experiment.settings) != experiment.settings:
        raise InputError("The settings hold a NUL or a character that isn't valid Unicode.")
    pipeline, problem_set = experiment.pipeline, experiment.problem_set
    if problem_set.kind != pipeline.problem_kind:
        raise InputError(
            f"The {experiment.pipeline_kind} pipeline runs on {pipeline.problem_kind}, "
            f"and the set {problem_set} holds {problem_set.kind}."
        )
    if problem_set.archived:
        raise InputError(f"The set {problem_set} is archived. Restore it first.")
    try:
        experiment.save()
    except IntegrityError:
        raise Conflict(f"There is already an experiment called {experiment.name}.") from None
    experiment.go_live(version_of(experiment, spec))
    check_judge(experiment)
    pipeline.check(tidied(spec), current_problems(experiment))
    experiment.note_program()
    return experiment


def check_judge(experiment: Experiment) -> None:
    """Whether a version's results are simulated is settled when it is made, and a change of judge can't undo that."""
    grader, live = experiment.pipeline.grader, experiment.live_version
    for judge in grader.models.values():
        check_spec(judge)
    if live.simulated != (is_simulated_spec(live.spec) or grader.is_simulated):
        raise InputError(
            f"The practice model's grades are simulated, so they can't be mixed with real ones in {experiment}. "
            + ("Make a new experiment." if live.simulated else "Name a real model as `judge` under [models].")
        )


def check_new_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(
            "An experiment's name is up to 100 letters, digits, - and _, and starts with a letter or digit.",
            field="name",
        )
    if Experiment.objects.filter(name=name).exists():
        raise Conflict(f"There is already an experiment called {name}.", field="name")


def as_weights(metrics: Mapping[str, Metric]) -> dict[str, dict[str, float]]:
    return {name: asdict(metric) for name, metric in metrics.items()}


def weighable_metrics(experiment: Experiment) -> dict[str, Metric]:
    metrics = experiment.metrics
    return metrics | {name: metric for name, metric in ALWAYS_RECORDED.items() if name not in metrics}


@transaction.atomic
def change_scoring(experiment: Experiment, weights: Mapping[str, float], tolerated_breaks: int | None) -> Experiment:
    """Iterations that await a decision become stale."""
    experiment = Experiment.objects.lock(experiment.pk)
    metrics, known = experiment.metrics, weighable_metrics(experiment)
    for name, weight in weights.items():
        if name not in known:
            raise InputError(f"{experiment} has no metric {name!r}. It has {', '.join(known)}.")
        if not (math.isfinite(weight) and abs(weight) <= MAX_WEIGHT):
            message = f"The weight of {name} must be a number between -{MAX_WEIGHT:g} and {MAX_WEIGHT:g}."
            raise InputError(message, field=f"weight-{name}")
        if weight or name in metrics:
            metrics[name] = replace(known[name], weight=weight)
    if not any(metric.weight for metric in metrics.values()):
        raise InputError("At least one weight must differ from zero.")
    if not 0 <= (tolerated_breaks or 0) <= MAX_TOLERATED_BREAKS:
        message = f"The number of tolerated breaks must be from 0 to {MAX_TOLERATED_BREAKS:,}."
        raise InputError(message, field="tolerated_breaks")
    experiment.revise(weights=as_weights(metrics), tolerated_breaks=tolerated_breaks)
    return experiment


def change_billing(
    experiment: Experiment, prices: Mapping[str, Price] | None = None, flex: bool | None = None
) -> Experiment:
    """`prices` replaces all that were given, and None changes nothing. It holds for work started or resumed later."""
    if prices is not None:
        for model in prices:
            # A program names the model that it used without a provider.
            if not (experiment.runs_users_program and checked_text(model, "A model's name", LONGEST_SPEC)):
                check_spec(model)
        experiment.prices = {
            model: {name: rate for name, rate in asdict(given).items() if rate is not None}
            for model, given in prices.items()
        }
    if flex is not None:
        experiment.flex = flex
    experiment.save(update_fields=["prices", "flex"])
    return experiment


def has_answered(experiment: Experiment, model: str) -> bool:
    versions = experiment.versions.values_list("pk", "content__models")
    uses = [(pk, role) for pk, models in versions for role in models if models[role] == model]
    replies = StoredReply.objects.filter(trial__experiment=experiment)
    return any(
        replies.filter(role=role, trial__version__in=[pk for pk, used in uses if used == role]).exists()
        for role in {role for _, role in uses}
    )


def failed_to_answer(experiment: Experiment, model: str) -> bool:
    """Whether the model has never answered, although it was asked."""
    stopped = experiment.work.filter(Q(pause=Work.Pause.OUTAGE) | Q(state=Work.State.CANCELLED))
    was_asked = any(model in specs for specs in stopped.values_list("model_specs", flat=True))
    return was_asked and not has_answered(experiment, model)


def test_connection(model_spec: str) -> str:
    """Makes one call of a few tokens."""
    if is_simulated(model_spec):
        return "The practice model is simulated, and needs no connection."
    try:
        reply = asyncio.run(_ask(model_spec))
    except (Outage, RequestRejected) as error:
        raise InputError(str(error)) from None
    except TimeoutError:
        raise InputError(f"{model_spec} didn't answer within {CONNECTION_TIMEOUT} s.") from None
    cost = "its price is unknown" if reply.cost is None else f"the call cost {dollars(reply.cost)}"
    return f"{model_spec} answered as {reply.model}; {cost}."


async def _ask(model_spec: str) -> Reply:
    provider = open_provider(model_spec)
    try:
        request = Request.of("answerer", "", "Reply with the word ok.", max_tokens=32)
        return await asyncio.wait_for(provider.complete(request), CONNECTION_TIMEOUT)
    finally:
        await provider.close()
