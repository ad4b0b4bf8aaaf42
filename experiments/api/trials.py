"""Runs, their trials, and what happened in each."""

from datetime import datetime
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Id, RunState, TrialState, Url, experiment_named, narrowed
from experiments.models import Experiment, Iteration, ProblemRevision, Run, StoredReply, Trial, Version
from experiments.services.grades import with_present_grades

router = Router(tags=["runs and trials"], auth=api_auth.viewer)


class RunOut(Schema):
    id: int
    experiment: str = Field(validation_alias="experiment.name")
    version: int = Field(validation_alias="version.number")
    simulated: bool = Field(validation_alias="version.simulated")
    work_id: int
    iteration_id: int | None
    purpose: Run.Purpose
    state: RunState
    planned: int
    summary: dict[str, Any] | None = Field(description="`statuses`, `train` and `held_out`. Null while it is open.")
    created_at: datetime
    url: Url

    @staticmethod
    def resolve_summary(run: Run) -> Any:
        return with_present_grades(run).summary


class TrialOut(Schema):
    id: int
    experiment: str = Field(validation_alias="experiment.name")
    version: int = Field(validation_alias="version.number")
    simulated: bool = Field(validation_alias="version.simulated")
    problem: str = Field(validation_alias="revision.problem.name")
    revision: int = Field(validation_alias="revision.number")
    category: str = Field(validation_alias="revision.category")
    split: str = Field(validation_alias="revision.split")
    seed: int
    state: TrialState
    status: str
    metrics: dict[str, float]
    error: str
    diagnoses: list[dict[str, Any]]
    tokens: int
    cost: float | None
    finished_at: datetime | None
    url: Url


class TraceOut(TrialOut):
    trace: dict[str, Any] | None = Field(None, validation_alias="trace.data", description="Null until it is done.")


class ReplyOut(Schema):
    position: str
    role: str
    system: str
    user: str
    request: dict[str, Any] | None
    text: str
    reasoning: str
    tool_calls: list[dict[str, Any]] | None
    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    cache_saving: float
    flex_saving: float
    seconds: float
    finish: str


class TrialFilters(Schema):
    experiment: str | None = None
    run: Id | None = None
    iteration: Id | None = None
    problem: str | None = None
    state: TrialState | None = None
    status: str | None = None

    def apply(self, trials: QuerySet[Trial]) -> QuerySet[Trial]:
        """An experiment, run or iteration that doesn't exist is an error, never an empty export."""
        if self.iteration is not None:
            trials = trials.filter(pk__in=get_object_or_404(Iteration, pk=self.iteration).runs.values("trials"))
        return narrowed(
            trials,
            experiment=None if self.experiment is None else experiment_named(self.experiment),
            runs=None if self.run is None else get_object_or_404(Run, pk=self.run),
            revision__problem__name=self.problem,
            state=self.state,
            status=self.status,
        )


def _runs() -> QuerySet[Run]:
    return Run.objects.select_related("experiment", "version")


def _trials() -> QuerySet[Trial]:
    """Fetched apart, so that paging reads one table and no prompt or problem is loaded once a trial."""
    related: list[Any] = [
        Prefetch("experiment", Experiment.objects.only("name")),
        Prefetch("version", Version.objects.defer("content")),
        Prefetch("revision", ProblemRevision.objects.defer("data").select_related("problem")),
    ]
    return Trial.objects.prefetch_related(*related)


@router.get("/runs", response=list[RunOut])
@paginate
def list_runs(
    request: SignedInRequest, experiment: str | None = None, work: Id | None = None, iteration: Id | None = None
) -> QuerySet[Run]:
    return narrowed(_runs(), experiment__name=experiment, work=work, iteration=iteration).order_by("-id")


@router.get("/runs/{run_id}", response=RunOut)
def get_run(request: SignedInRequest, run_id: Id) -> Run:
    return get_object_or_404(_runs(), pk=run_id)


@router.get("/trials", response=list[TrialOut])
@paginate
def list_trials(request: SignedInRequest, filters: Query[TrialFilters]) -> QuerySet[Trial]:
    return filters.apply(_trials()).order_by("id")


@router.get("/trials/{trial_id}", response=TraceOut)
def get_trial(request: SignedInRequest, trial_id: Id) -> Trial:
    return get_object_or_404(_trials().select_related("trace"), pk=trial_id)


@router.get("/trials/{trial_id}/replies", response=list[ReplyOut])
@paginate
def list_replies(request: SignedInRequest, trial_id: Id) -> QuerySet[StoredReply]:
    """Every model call, with its prompt."""
    return get_object_or_404(Trial, pk=trial_id).replies.order_by("id")
