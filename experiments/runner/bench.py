"""Where a runner's claimed trials are run."""

from dataclasses import dataclass

from experiments.models import Version, Work
from experiments.models.experiments import as_metrics
from experiments.models.work import CHANGED, Halted
from experiments.pipelines.base import RUNTIME_ERROR, Outcome, TrialInput
from experiments.pipelines.prompts import Setup
from experiments.planning.roster import setup_digest
from experiments.providers.base import Origin, Outage
from experiments.runner.calls import Calls, outage_pause
from experiments.runner.conversation import Conversation
from experiments.runner.link import Link
from experiments.runner.messages import Amount, Claim
from experiments.runner.trial import outcome_of, result_of


@dataclass(frozen=True)
class Prepared:
    claim: Claim
    setup: Setup
    setup_digest: str


class Setups:
    """Reads each version once. Called on the database's thread."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, str], tuple[Setup, str]] = {}
        self._versions: dict[int, Version] = {}

    def prepare(self, claim: Claim) -> Prepared:
        key = claim.version_id, claim.problem.category
        if key not in self._known:
            if claim.version_id not in self._versions:
                self._versions[claim.version_id] = Version.objects.get(pk=claim.version_id)
            setup = self._versions[claim.version_id].spec.for_category(claim.problem.category)
            self._known[key] = setup, setup_digest(setup)
        return Prepared(claim, *self._known[key])


class Bench:
    def __init__(self, work: Work, link: Link, calls: Calls) -> None:
        self._identity = work.identity
        self._pipeline = work.experiment.pipeline
        self._runs_users_program = work.experiment.runs_users_program
        self._weights = as_metrics(work.weights)
        self._link, self._calls = link, calls

    def check_program(self) -> None:
        if self._pipeline.identity() != self._identity:
            self._link.halt(CHANGED)
            raise Halted

    async def run(self, prepared: Prepared) -> None:
        claim, link = prepared.claim, self._link
        seed = f"{prepared.setup_digest}/{claim.problem_digest}/{claim.seed}"
        origin = Origin(seed, claim.problem.name, claim.problem.data)
        ask = Conversation(self._calls, link, prepared.setup.models, origin, claim.replies, {"trial_id": claim.id})
        trial = TrialInput(claim.id, claim.problem, claim.seed, prepared.setup, ask)

        async def run_program() -> Outcome:
            self.check_program()
            return await outcome_of(self._pipeline, trial)

        def keep(outcome: Outcome) -> Amount:
            result = result_of(claim.id, outcome, ask, self._weights)
            if outcome.cost or result.status != RUNTIME_ERROR:  # A crash says nothing of what a trial costs.
                self._calls.note_cost(outcome.cost)
            link.outbox.results.append(result)
            link.outbox.tokens += outcome.tokens
            link.outbox.unpriced_trials += outcome.cost is None
            return Amount(outcome.cost or 0.0)

        try:
            if self._runs_users_program:
                await self._calls.pay(Amount(self._calls.dearest or 0.0), run_program, keep)
            else:
                keep(await outcome_of(self._pipeline, trial))
        except Outage as outage:
            link.halt(outage_pause(outage))
