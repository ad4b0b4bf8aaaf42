"""Starting runs and campaigns, what they would cost, and steering them."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Id, LimitsIn, Seen, Url, WorkState, experiment_named, narrowed
from experiments.api.trials import ReplyOut, RunOut
from experiments.models import InvalidProposal, StoredReply, Work
from experiments.services import control, estimate, start
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome

router = Router(tags=["work"], auth=api_auth.viewer)


class WorkOut(Seen):
    id: int
    experiment: str = Field(validation_alias="experiment.name")
    kind: Work.Kind
    options: dict[str, Any]
    state: WorkState
    pause: str
    message: str
    waiting_for: str = Field(description="What holds up running work. Empty while it moves.")
    resume_at: datetime | None
    models: list[str] = Field(validation_alias="model_specs")
    budget: float
    max_tokens: int
    max_trials: int | None
    concurrency: int
    cost: float = Field(description="Of the calls whose price is known.")
    cost_is_known: bool
    uncertain_cost: float = Field(description="The most that failed or cut-off calls may have cost besides.")
    uncertain_tokens: int = Field(description="The same, in tokens, for calls whose price is unknown.")
    cache_saving: float = Field(description="What the provider's cache of shared prefixes took off the cost.")
    flex_saving: float = Field(description="What OpenAI's flex tier took off the cost.")
    tokens: int
    trials_planned: int
    trials_done: int
    trials_crashed: int
    steps_done: int
    answers_regraded: int
    grades_changed: int
    created_at: datetime
    finished_at: datetime | None
    url: Url

    @staticmethod
    def resolve_waiting_for(work: Work) -> str:
        return control.waiting_for(work)


class RemainingOut(Schema):
    trials: int
    seconds: float | None
    cost: float | None
    estimate_note: str = Field(description="Says so if the first trials show the estimate to be far out.")


class EstimateOut(Schema):
    trials: int
    max_trials: int
    tokens: int | None
    cost: float | None
    least_cost: float | None = Field(
        description="If the provider gives discounts that it hasn't yet been seen to give."
    )
    guesses: list[str] = Field(description="What the estimate assumes.")
    detectable_gain: float | None
    simulated: bool
    sentence: str


class InvalidProposalOut(Schema):
    step: int
    text: str
    repaired: bool


class RunIn(LimitsIn):
    seeds: int = 3


class SearchOut(Schema):
    best: dict[str, str] | None = Field(description="The templates of its best candidate. Null if it has none.")
    verdict: str | None
    gain: dict[str, float | None] | None = Field(description="The result: M on the problems that it never used.")
    training_gain: dict[str, float] | None
    optimizer_calls: int


class SearchIn(LimitsIn):
    trials: int | None = Field(None, description="The most, the verdict's included. Without it, the budget decides.")
    model: str | None = Field(None, description="The optimizer's. By default, the experiment's.")


class CampaignIn(LimitsIn):
    steps: int = 4
    model: str | None = Field(None, description="The optimizer's. By default, the experiment's.")


def work_numbered(work_id: int) -> Work:
    return get_object_or_404(Work, pk=work_id)


@router.post("/experiments/{name}/runs", response={202: RunOut}, auth=api_auth.admin)
def start_run(request: SignedInRequest, name: str, body: RunIn) -> Any:
    return Status(202, start.start_run(experiment_named(name), body.seeds, body.limits()).runs.get())


@router.post("/experiments/{name}/campaigns", response={202: WorkOut}, auth=api_auth.admin)
def start_campaign(request: SignedInRequest, name: str, body: CampaignIn) -> Any:
    return Status(202, start.start_campaign(experiment_named(name), body.steps, body.limits(), body.model))


@router.post("/experiments/{name}/searches", response={202: WorkOut}, auth=api_auth.admin)
def start_search(request: SignedInRequest, name: str, body: SearchIn) -> Any:
    """A campaign that tries many edits cheaply, and ends with one verdict."""
    return Status(202, start.start_search(experiment_named(name), body.trials, body.limits(), body.model))


@router.get("/work/{work_id}/search", response=SearchOut)
def get_search(request: SignedInRequest, work_id: Id) -> Any:
    return outcome(get_object_or_404(Work, pk=work_id, options__has_key="trials"))


@router.get("/experiments/{name}/estimates/search", response=EstimateOut)
def estimate_search(request: SignedInRequest, name: str, trials: int | None = None, budget: float | None = None) -> Any:
    return estimate.estimate_search(experiment_named(name), trials, Limits(budget))


@router.get("/experiments/{name}/estimates/run", response=EstimateOut)
def estimate_run(request: SignedInRequest, name: str, seeds: int = 3) -> Any:
    return estimate.estimate_run(experiment_named(name), seeds)


@router.get("/experiments/{name}/estimates/verdict", response=EstimateOut)
def estimate_verdict(request: SignedInRequest, name: str) -> Any:
    return estimate.estimate_verdict(experiment_named(name))


@router.get("/experiments/{name}/estimates/campaign", response=EstimateOut)
def estimate_campaign(request: SignedInRequest, name: str, steps: int = 4) -> Any:
    return estimate.estimate_campaign(experiment_named(name), steps)


@router.get("/work", response=list[WorkOut])
@paginate
def list_work(
    request: SignedInRequest, experiment: str | None = None, state: WorkState | None = None
) -> QuerySet[Work]:
    return narrowed(Work.objects.select_related("experiment"), experiment__name=experiment, state=state).order_by("-id")


@router.get("/work/{work_id}", response=WorkOut)
def get_work(request: SignedInRequest, work_id: Id) -> Work:
    return work_numbered(work_id)


@router.get("/work/{work_id}/remaining", response=RemainingOut)
def get_remaining(request: SignedInRequest, work_id: Id) -> control.Remaining:
    """Of the trials planned so far. The gate may ask for more."""
    return control.remaining(work_numbered(work_id))


@router.get("/work/{work_id}/replies", response=list[ReplyOut])
@paginate
def list_optimizer_replies(request: SignedInRequest, work_id: Id) -> QuerySet[StoredReply]:
    return work_numbered(work_id).replies.order_by("id")


@router.get("/work/{work_id}/refusals", response=list[InvalidProposalOut])
@paginate
def list_refusals(request: SignedInRequest, work_id: Id) -> QuerySet[InvalidProposal]:
    """The optimizer's proposals that broke an invariant, and so were never run."""
    return work_numbered(work_id).invalid_proposals.order_by("id")


@router.post("/work/{work_id}/pause", response=WorkOut, auth=api_auth.reviewer)
def pause(request: SignedInRequest, work_id: Id) -> Work:
    return control.pause(work_numbered(work_id))


@router.post("/work/{work_id}/cancel", response=WorkOut, auth=api_auth.reviewer)
def cancel(request: SignedInRequest, work_id: Id) -> Work:
    return control.cancel(work_numbered(work_id))


@router.post("/work/{work_id}/resume", response=WorkOut, auth=api_auth.admin)
def resume(request: SignedInRequest, work_id: Id, body: LimitsIn) -> Work:
    """Limits are totals for the work. One that is left out stays as it was."""
    return control.resume(work_numbered(work_id), body.limits(), needs_room=True)
