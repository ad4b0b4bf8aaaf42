"""Sweeps: every model with every set of prompts, and the step from a row to a proposal."""

from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.access.spending import allowed
from experiments.api.common import Id, LimitsIn, Number, experiment_named
from experiments.api.iterations import ChangeIn, IterationOut, RequirementIn
from experiments.api.work import EstimateOut, WorkOut
from experiments.models import Experiment, Work
from experiments.services import estimate, start, sweeps

router = Router(tags=["sweeps"], auth=api_auth.viewer)


class SweepIn(LimitsIn):
    models: list[str] = Field([], description="By default, the live version's.")
    prompts: dict[str, ChangeIn] = Field({}, description="By a name of your choosing. By default, the live version's.")
    seeds: int | None = Field(None, description="By default 1, and up to 5 on a small set.")

    def rows(self, experiment: Experiment) -> list[sweeps.SweepChoice]:
        live = experiment.live_version.spec
        return sweeps.choices(experiment, self.models, {name: p.laid_over(live) for name, p in self.prompts.items()})


class SweepOut(Schema):
    work: WorkOut
    rows: list[sweeps.SweepRow]


class RowProposalIn(RequirementIn):
    reason: str = ""


def _sweep_numbered(work_id: int) -> Work:
    return get_object_or_404(Work, pk=work_id, kind=Work.Kind.SWEEP)


@router.post("/experiments/{name}/sweeps", response={202: WorkOut}, auth=api_auth.admin)
def start_sweep(request: SignedInRequest, name: str, body: SweepIn) -> Any:
    experiment = experiment_named(name)
    return Status(202, start.start_sweep(experiment, body.rows(experiment), body.seeds, body.limits()))


@router.post("/experiments/{name}/estimates/sweep", response=EstimateOut, auth=api_auth.admin)
def estimate_sweep(request: SignedInRequest, name: str, body: SweepIn) -> Any:
    """Takes what starting the sweep would take, and starts nothing."""
    experiment = experiment_named(name)
    return estimate.estimate_sweep(experiment, body.rows(experiment), body.seeds)


@router.get("/sweeps/{work_id}", response=SweepOut)
def get_sweep(request: SignedInRequest, work_id: Id) -> Any:
    """The table so far, best score first."""
    work = _sweep_numbered(work_id)
    return {"work": work, "rows": sweeps.table(work)}


@router.post("/sweeps/{work_id}/rows/{row}/propose", response={202: IterationOut}, auth=api_auth.reviewer)
def propose_row(request: SignedInRequest, work_id: Id, row: Number, body: RowProposalIn) -> Any:
    """Puts the row through the gate, on fresh trials, and into review."""
    work, limits = _sweep_numbered(work_id), allowed(request, body.limits())
    spec, reason = sweeps.change_in_row(work, row)
    policy = body.policy(work.experiment)
    return Status(202, start.propose(work.experiment, spec, body.reason or reason, request.user, limits, policy=policy))
