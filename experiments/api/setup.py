"""Experiments and their versions."""

import json
from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Body, NameOrArchivedIn, Number, ReasonIn, Seen, Url, experiment_named
from experiments.api.review import DecisionOut
from experiments.models import Activation, Decision, Experiment, Version
from experiments.pipelines.prompts import HyperparameterValue
from experiments.pipelines.request_parts import options_in
from experiments.providers.base import Json
from experiments.providers.registry import PRACTICE
from experiments.services import approval, experiments, housekeeping
from experiments.services.grades import GivenChecks

router = Router(tags=["experiments"], auth=api_auth.viewer)


class ExperimentOut(Seen):
    name: str
    pipeline: str = Field(validation_alias="pipeline_kind")
    problem_set: str = Field(validation_alias="problem_set.name")
    live_version: int = Field(validation_alias="live.number")
    simulated: bool = Field(validation_alias="live.simulated")
    weights: dict[str, dict[str, float | bool]]
    tolerated_breaks: int | None
    optimizer_model: str
    archived: bool
    created_at: datetime
    url: Url


class ExperimentIn(Body):
    name: str
    pipeline: Literal["witness", "prompt"] = Field("witness", description="A command comes only from `kibitzer new`.")
    problem_set: str | None = Field(None, description="By default, the built-in set.")
    model: str = PRACTICE
    settings: GivenChecks = Field(GivenChecks(), description="For the prompt pipeline: its checks, as in a file.")
    templates: dict[str, str] = {}


class ScoringIn(Body):
    weights: dict[str, float]
    tolerated_breaks: int | None


class VersionOut(Schema):
    number: int
    simulated: bool
    created_at: datetime
    templates: dict[str, str] = Field(validation_alias="content.templates")
    guidance: dict[str, dict[str, str]] = Field(validation_alias="content.guidance")
    hyperparameters: dict[str, HyperparameterValue] = Field(validation_alias="content.hyperparameters")
    models: dict[str, str] = Field(validation_alias="content.models")
    tools: list[Json]
    request: Json

    @staticmethod
    def resolve_tools(version: Version) -> Any:
        return json.loads(version.spec.tools or "[]")

    @staticmethod
    def resolve_request(version: Version) -> Json:
        return options_in(version.spec.request)


class ActivationOut(Schema):
    version: int = Field(validation_alias="version.number")
    decision: DecisionOut | None
    created_at: datetime


class RollbackIn(ReasonIn):
    version: Number


class ConnectionIn(Body):
    model: str


class MessageOut(Schema):
    message: str


@router.get("/experiments", response=list[ExperimentOut])
@paginate
def list_experiments(request: SignedInRequest, archived: bool = False) -> QuerySet[Experiment]:
    return Experiment.objects.filter(archived=archived).select_related("live", "problem_set").order_by("name")


@router.post("/experiments", response={201: ExperimentOut}, auth=api_auth.admin)
def create_experiment(request: SignedInRequest, body: ExperimentIn) -> Any:
    experiment = experiments.create_experiment(
        body.name,
        kind=body.pipeline,
        problem_set=None if body.problem_set is None else experiments.get_problem_set(body.problem_set),
        model=body.model,
        settings=body.settings.model_dump(exclude_defaults=True),
        templates=body.templates,
    )
    return Status(201, experiment)


@router.get("/experiments/{name}", response=ExperimentOut)
def get_experiment(request: SignedInRequest, name: str) -> Experiment:
    return experiment_named(name)


@router.patch("/experiments/{name}", response=ExperimentOut, auth=api_auth.admin)
def rename_or_archive_experiment(request: SignedInRequest, name: str, body: NameOrArchivedIn) -> Experiment:
    experiment = experiment_named(name)
    housekeeping.change(experiment, name=body.name, archived=body.archived)
    return experiment


@router.delete("/experiments/{name}", response={204: None}, auth=api_auth.admin)
def delete_experiment(request: SignedInRequest, name: str) -> Any:
    """For good, with its versions, iterations and trials. Its problem set stays."""
    housekeeping.delete(experiment_named(name))
    return Status(204, None)


@router.put("/experiments/{name}/scoring", response=ExperimentOut, auth=api_auth.admin)
def change_scoring(request: SignedInRequest, name: str, body: ScoringIn) -> Experiment:
    """Iterations that await a decision become stale."""
    return experiments.change_scoring(experiment_named(name), body.weights, body.tolerated_breaks)


@router.get("/experiments/{name}/versions", response=list[VersionOut])
@paginate
def list_versions(request: SignedInRequest, name: str) -> QuerySet[Version]:
    return experiment_named(name).versions.order_by("number")


@router.get("/experiments/{name}/versions/{number}", response=VersionOut)
def get_version(request: SignedInRequest, name: str, number: Number) -> Version:
    return get_object_or_404(Version, experiment__name=name, number=number)


@router.get("/experiments/{name}/history", response=list[ActivationOut])
@paginate
def list_live_versions(request: SignedInRequest, name: str) -> QuerySet[Activation]:
    """Each time that a version went live, newest first."""
    return experiment_named(name).activations.select_related("version", "decision__by").order_by("-id")


@router.post("/experiments/{name}/rollback", response=DecisionOut, auth=api_auth.reviewer)
def roll_back(request: SignedInRequest, name: str, body: RollbackIn) -> Decision:
    experiment = experiment_named(name)
    version = get_object_or_404(experiment.versions, number=body.version)
    return approval.roll_back(experiment, version, request.user, body.reason)


@router.post("/connection-test", response=MessageOut, auth=api_auth.admin)
def test_connection(request: SignedInRequest, body: ConnectionIn) -> dict[str, str]:
    """Makes one paid call of a few tokens."""
    return {"message": experiments.test_connection(body.model)}
