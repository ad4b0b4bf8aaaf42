"""Checks, regrading, people's grades, and the judge's agreement with them."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Body, Id, LimitsIn, experiment_named
from experiments.api.iterations import MeasurementOut, iteration_numbered
from experiments.api.work import EstimateOut, WorkOut
from experiments.models import Correction, Measurement, Trial, Work
from experiments.services import estimate, grades, start

router = Router(tags=["grades"], auth=api_auth.viewer)
Json = dict[str, Any]


class ChecksOut(Schema):
    checks: list[Json]
    judge: str | None
    answers: int
    behind: int = Field(description="Stored answers that the present checks haven't graded.")
    judges: list[Json] = Field(description="Each judge's agreement with people's blind grades.")


class ChecksIn(Body):
    """As in an experiment file. It replaces the present checks."""

    check: str = ""
    rubric: str = ""
    checks: list[Json] = []
    judge: str = Field("", description="The judge's model. By default it stays.")


class CorrectionIn(Body):
    name: str = "correctness"
    value: float | None = Field(description="From 0, a failure, to 1, a pass. Null takes earlier corrections back.")
    blind: bool = Field(False, description="It was dealt by `blind-answer`, so it counts in the judge's agreement.")
    seen: float | None = Field(None, description="The grade that you saw. Refused if it has changed.")


class CorrectedOut(Schema):
    changed: int = Field(description="Trials whose grade changed.")
    grades: list[Json]


class CorrectionOut(Schema):
    id: int
    trial_id: int
    problem: str = Field(validation_alias="revision.problem.name")
    name: str
    value: float | None
    blind: bool
    by: str = Field(validation_alias="user.username")
    created_at: datetime


class VerdictGradesOut(Schema):
    regraded: int = Field(description="Trials whose grades have changed since the verdict.")
    judges: list[Json]
    grade_notes: list[str]


@router.get("/experiments/{name}/checks", response=ChecksOut)
def get_checks(request: SignedInRequest, name: str) -> Json:
    return grades.overview(experiment_named(name))


@router.put("/experiments/{name}/checks", response=ChecksOut, auth=api_auth.admin)
def change_checks(request: SignedInRequest, name: str, body: ChecksIn) -> Json:
    grades.change_checks(experiment_named(name), body.model_dump())
    return grades.overview(experiment_named(name))


@router.get("/experiments/{name}/estimates/regrade", response=EstimateOut)
def estimate_regrade(request: SignedInRequest, name: str) -> estimate.Estimate:
    return estimate.estimate_regrade(experiment_named(name))


@router.post("/experiments/{name}/regrade", response={202: WorkOut}, auth=api_auth.admin)
def regrade(request: SignedInRequest, name: str, body: LimitsIn) -> Status[Work]:
    return Status(202, start.start_regrade(experiment_named(name), body.limits()))


@router.get("/experiments/{name}/corrections", response=list[CorrectionOut])
@paginate
def list_corrections(request: SignedInRequest, name: str) -> QuerySet[Correction]:
    return experiment_named(name).corrections.select_related("user", "revision__problem").order_by("-id")


@router.get("/experiments/{name}/blind-answer", response=grades.Dealt | None)
def deal_answer(request: SignedInRequest, name: str, check: str = "correctness") -> grades.Dealt | None:
    """An answer drawn at random, without the judge's grade. Null once people have graded them all."""
    return grades.deal(experiment_named(name), check)


@router.post("/trials/{trial_id}/corrections", response={201: CorrectedOut}, auth=api_auth.reviewer)
def correct_grade(request: SignedInRequest, trial_id: Id, body: CorrectionIn) -> Status[Json]:
    trial = get_object_or_404(Trial, pk=trial_id)
    seen = body.seen if "seen" in body.model_fields_set else grades.UNSEEN
    changed = grades.correct(trial, body.name, body.value, request.user, blind=body.blind, seen=seen)
    return Status(201, {"changed": changed, "grades": grades.grades_of(trial)})


@router.get("/iterations/{iteration_id}/grades", response=VerdictGradesOut)
def get_verdict_grades(request: SignedInRequest, iteration_id: Id) -> Json:
    return grades.about_grades(iteration_numbered(iteration_id))


@router.post("/iterations/{iteration_id}/recompute", response={201: MeasurementOut}, auth=api_auth.reviewer)
def recompute(request: SignedInRequest, iteration_id: Id) -> Status[Measurement]:
    """A new verdict from the same trials with their present grades. It calls no model."""
    return Status(201, grades.recompute(iteration_numbered(iteration_id)))
