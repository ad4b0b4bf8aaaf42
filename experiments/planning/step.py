from dataclasses import dataclass

from experiments.models import Iteration, Lease, Refusal, Reply, Version
from experiments.optimizer.evidence import Evidence
from experiments.optimizer.propose import Proposal, propose
from experiments.pipelines.base import Ask, Pipeline
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.guard import paused_by_change, writing
from experiments.planning.opening import open_iteration
from experiments.services.versions import version_of
from experiments.text import storable


@dataclass(frozen=True)
class Step:
    """One question to the optimizer, and what is done with its answer."""

    lease: Lease
    pipeline: Pipeline
    parent: Version
    base: Iteration | None
    evidence: Evidence
    tried: list[VersionSpec]
    model: str
    seed: str
    prefix: str
    replies: dict[str, Reply]

    async def consult(self, ask: Ask) -> Proposal:
        return await propose(ask, self.pipeline, self.evidence, tried=self.tried, seed=self.seed)

    def record(self, proposal: Proposal) -> None:
        with writing(self.lease) as work:
            if paused_by_change(work):
                return
            work.steps_done += 1
            work.steps_without_gain += 1  # Until its verdict says otherwise.
            work.save(update_fields=["steps_done", "steps_without_gain"])
            for refusal in proposal.refusals:
                text = storable("\n".join(refusal.violations))
                Refusal.objects.create(
                    campaign=work, step=work.steps_done, text=text, repaired=bool(proposal.candidate)
                )
            if proposal.candidate:
                candidate = version_of(work.experiment, proposal.candidate)
                open_iteration(
                    work, self.parent, candidate, base=self.base, reason=proposal.reason, optimizer_model=self.model
                )
