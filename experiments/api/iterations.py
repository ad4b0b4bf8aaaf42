"""Changes: proposing one, reading its evidence, and carrying it on."""

import json
from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.access.spending import allowed
from experiments.api.common import Body, Id, LimitsIn, Number, ReasonIn, Url, experiment_named, narrowed
from experiments.api.review import DecisionOut, ItemOut
from experiments.api.work import EstimateOut, WorkOut
from experiments.errors import Conflict
from experiments.models import Decision, Experiment, Iteration, Measurement, ProblemResult
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec
from experiments.providers.base import Json
from experiments.services import approval, estimate, start

router = Router(tags=["iterations"], auth=api_auth.viewer)


class BeforeAndAfter(Schema):
    before: float | None
    after: float | None


class MeasurementOut(Schema):
    id: int
    verdict: str
    sentence: str
    report: dict[str, Any] = Field(description="The gate's: changes with their intervals, and what broke.")
    cost_per_1000: BeforeAndAfter = Field(
        validation_alias="running_cost.cost_per_1000", description="Dollars for 1,000 cases, without discounts."
    )
    latency: BeforeAndAfter = Field(validation_alias="running_cost.latency", description="Seconds for one case.")
    planned_trials: int
    new_trials: int
    cost: float | None
    tokens: int
    created_at: datetime


class IterationOut(Schema):
    id: int
    experiment: str = Field(validation_alias="experiment.name")
    number: int | None = Field(description="Null for a comparison, which enters no queue.")
    parent: int = Field(validation_alias="parent.number")
    candidate: int = Field(validation_alias="candidate.number")
    simulated: bool = Field(validation_alias="candidate.simulated")
    reason: str
    author: str | None = Field(None, validation_alias="author.username")
    optimizer_model: str
    require: str = Field(validation_alias="requirement.name")
    passed: bool = Field(description="Whether it was shown to be what was required.")
    work_id: int
    base_id: int | None = Field(description="The iteration whose candidate it builds on.")
    reapplies_id: int | None
    edits: list[dict[str, Any]] | None = Field(description="From a search: each with its reason, diff and evidence.")
    item: ItemOut | None
    measurement: MeasurementOut | None = Field(description="The latest. Null until there is a verdict.")
    created_at: datetime
    url: Url


class ResultOut(Schema):
    name: str
    category: str
    held_out: bool
    status: str
    baseline_trials: int
    candidate_trials: int
    score: dict[str, float | None]
    metrics: dict[str, dict[str, float | None]]


class ChangeIn(Body):
    """What is left out stays as it is in the live version. Empty guidance removes it."""

    templates: dict[str, str] = {}
    guidance: dict[str, dict[str, str]] = Field({}, description="Category, then template name, then text.")
    hyperparameters: dict[str, HyperparameterValue] = {}
    models: dict[str, str] = {}
    tools: list[Json] | None = Field(None, description="All the tools, in either vendor's spelling.")
    request: Json | None = Field(None, description="All the request options.")

    def laid_over(self, live: VersionSpec) -> VersionSpec:
        guidance = {category: live.guidance.get(category, {}) | texts for category, texts in self.guidance.items()}
        return VersionSpec(
            live.templates | self.templates,
            live.guidance | guidance,
            live.hyperparameters | self.hyperparameters,
            live.models | self.models,
            live.tools if self.tools is None else json.dumps(self.tools),
            live.request if self.request is None else json.dumps(self.request),
        )


class LeaveOutIn(LimitsIn):
    edits: list[int] = Field(description="Their places in the iteration's `edits`, counted from 1.")


class RequirementIn(LimitsIn):
    require: Literal["better", "no-worse"] = "better"
    margin: float | None = Field(None, description="The fall in score that no-worse must rule out. By default 0.05.")

    def policy(self, experiment: Experiment) -> dict[str, Any]:
        return start.checked_policy(experiment, None, self.require, self.margin)


class ProposalIn(ChangeIn, RequirementIn):
    """What is left out stays as it is in the live version. Empty guidance removes it."""

    reason: str
    parent: Number | None = Field(None, description="The version that you edited. Refused if another is live now.")


class ComparisonIn(RequirementIn):
    before: ChangeIn = Field(default_factory=ChangeIn.model_construct, description="By default, the live version.")
    after: ChangeIn
    seeds: int | None = Field(None, description="By default, as many as are needed.")

    def sides(self, experiment: Experiment) -> tuple[VersionSpec, VersionSpec]:
        live = experiment.live_version.spec
        return self.before.laid_over(live), self.after.laid_over(live)


def _iterations() -> QuerySet[Iteration]:
    related = ("experiment", "parent", "candidate", "author", "item__decision__by", "measurement")
    return Iteration.objects.select_related(*related)


def iteration_numbered(iteration_id: int) -> Iteration:
    return get_object_or_404(_iterations(), pk=iteration_id)


@router.post("/experiments/{name}/iterations", response={202: IterationOut}, auth=api_auth.reviewer)
def propose(request: SignedInRequest, name: str, body: ProposalIn) -> Any:
    """Puts a change through the gate and into review."""
    experiment = experiment_named(name)
    live = experiment.live_version
    if body.parent not in (None, live.number):
        raise Conflict(f"The live version is {live}, not v{body.parent}.")
    spec, limits = body.laid_over(live.spec), allowed(request, body.limits())
    policy = body.policy(experiment)
    return Status(202, start.propose(experiment, spec, body.reason, request.user, limits, policy=policy))


@router.post("/experiments/{name}/comparisons", response={202: IterationOut}, auth=api_auth.reviewer)
def compare(request: SignedInRequest, name: str, body: ComparisonIn) -> Any:
    """A verdict on `after` against `before`, which enters no queue and can't go live."""
    experiment, limits = experiment_named(name), allowed(request, body.limits())
    return Status(
        202, start.compare(experiment, *body.sides(experiment), limits, body.seeds, body.require, body.margin)
    )


@router.post("/experiments/{name}/estimates/comparison", response=EstimateOut, auth=api_auth.reviewer)
def estimate_comparison(request: SignedInRequest, name: str, body: ComparisonIn) -> Any:
    """What that comparison would cost, or proposing `after`. It starts nothing."""
    experiment = experiment_named(name)
    before, after = body.sides(experiment)
    start.check_comparison(experiment, before, after)
    policy = start.checked_policy(experiment, body.seeds, body.require, body.margin)
    return estimate.estimate_verdict(experiment, after, before, policy)


@router.get("/iterations", response=list[IterationOut])
@paginate
def list_iterations(
    request: SignedInRequest, experiment: str | None = None, work: Id | None = None, verdict: str | None = None
) -> QuerySet[Iteration]:
    return narrowed(_iterations(), experiment__name=experiment, work=work, measurement__verdict=verdict).order_by("-id")


@router.get("/iterations/{iteration_id}", response=IterationOut)
def get_iteration(request: SignedInRequest, iteration_id: Id) -> Iteration:
    return iteration_numbered(iteration_id)


@router.get("/iterations/{iteration_id}/problems", response=list[ResultOut])
@paginate
def list_results(request: SignedInRequest, iteration_id: Id) -> Any:
    """Each problem in the latest measurement, regressions first."""
    results = ProblemResult.objects.filter(measurement=iteration_numbered(iteration_id).measurement)
    return results.order_by("rank").values_list("row", flat=True)


@router.get("/iterations/{iteration_id}/measurements", response=list[MeasurementOut])
@paginate
def list_measurements(request: SignedInRequest, iteration_id: Id) -> QuerySet[Measurement]:
    return iteration_numbered(iteration_id).measurements.order_by("id")


@router.post("/iterations/{iteration_id}/approve-stack", response=list[DecisionOut], auth=api_auth.reviewer)
def approve_stack(request: SignedInRequest, iteration_id: Id, body: ReasonIn) -> list[Decision]:
    """Approves the undecided iterations that it builds on, and then itself: all of them or none."""
    return approval.approve_stack(iteration_numbered(iteration_id), request.user, body.reason)


@router.post("/iterations/{iteration_id}/reapply", response={202: IterationOut}, auth=api_auth.reviewer)
def reapply(request: SignedInRequest, iteration_id: Id, body: LimitsIn) -> Any:
    """Carries a stale change over to the live version, as a new iteration."""
    return Status(202, start.reapply(iteration_numbered(iteration_id), request.user, allowed(request, body.limits())))


@router.post("/iterations/{iteration_id}/leave-out", response={202: IterationOut}, auth=api_auth.reviewer)
def leave_out(request: SignedInRequest, iteration_id: Id, body: LeaveOutIn) -> Any:
    """Measures a search's change without some of its edits, as a new iteration."""
    limits = allowed(request, body.limits())
    return Status(202, start.leave_out(iteration_numbered(iteration_id), body.edits, request.user, limits))


@router.post("/iterations/{iteration_id}/measure", response={202: WorkOut}, auth=api_auth.reviewer)
def measure_again(request: SignedInRequest, iteration_id: Id, body: LimitsIn) -> Any:
    """Only after the verdict `incomplete`."""
    return Status(202, start.measure_again(iteration_numbered(iteration_id), allowed(request, body.limits())))
