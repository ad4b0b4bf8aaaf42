"""Turning a failure into a case, and topping up the evidence of waiting iterations."""

from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from pydantic import JsonValue

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.access.spending import allowed
from experiments.api.common import Body, Id, LimitsIn, experiment_named
from experiments.api.problems import ProblemOut
from experiments.api.work import EstimateOut, WorkOut
from experiments.models import Problem
from experiments.services import cases, top_up

router = Router(tags=["cases"], auth=api_auth.viewer)


class CaseIn(Body):
    columns: dict[str, JsonValue] = Field(
        {},
        description="As in a row of a file: the inputs, `expected`, and any others. For a function, `inputs` is the "
        "calls to add to its hidden inputs; by default, those that the trial's writers disputed or failed.",
    )
    trial: Id | None = Field(None, description="A trial whose case gives the columns that are left out.")
    critical: bool = False


class CaseOut(ProblemOut):
    warning: str = Field(description="Says so if its label is one that no other case has.")

    @staticmethod
    def resolve_warning(problem: Problem) -> str:
        return cases.KnownAnswers(problem.problem_set).doubt(problem)


class TopUpOut(Schema):
    iterations: list[int]
    estimate: EstimateOut


@router.post("/experiments/{name}/cases", response={201: CaseOut}, auth=api_auth.admin)
def add_case(request: SignedInRequest, name: str, body: CaseIn) -> Any:
    """Adds a case to the experiment's set. It never changes one that is there, but a function gains inputs."""
    experiment = experiment_named(name)
    trial = None if body.trial is None else get_object_or_404(experiment.trials, pk=body.trial)
    return Status(201, cases.add_case(experiment, body.columns, trial, body.critical))


@router.get("/experiments/{name}/top-up", response=TopUpOut)
def estimate_top_up(request: SignedInRequest, name: str) -> dict[str, Any]:
    """The iterations that only a change of cases has made stale, and the cost of bringing them up to date."""
    experiment = experiment_named(name)
    iterations = top_up.waiting(experiment)
    return {"iterations": [each.pk for each in iterations], "estimate": top_up.estimate(experiment, iterations)}


@router.post("/experiments/{name}/top-up", response={202: list[WorkOut]}, auth=api_auth.reviewer)
def start_top_up(request: SignedInRequest, name: str, body: LimitsIn) -> Any:
    """Each of those iterations keeps its trials, and runs what is new. They share the limits that are given."""
    return Status(202, top_up.start(experiment_named(name), allowed(request, body.limits())))
