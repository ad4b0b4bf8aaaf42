"""What a search may still spend under all its limits, so that it ends with a verdict and not with a pause."""

from dataclasses import dataclass
from statistics import fmean

from experiments.errors import InputError
from experiments.models import Work
from experiments.optimizer.search import Purse, optimizer_calls
from experiments.planning.pricing import worst_costs
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import ANSWER_ROOM
from experiments.providers.registry import price
from experiments.verdicts import dollars

RECENT_TRIALS = 100
GUESSED_CALL = (5000, 600)  # The optimizer's tokens in and out, until it has replied.
GROWTH = 1.25  # Prompts get longer as a search goes on.
OPTIMIZER_SHARE = 0.5  # of a limit, at most
WORST_CALL = (10_000, ANSWER_ROOM)  # A call is sent only if its worst case fits.


@dataclass(frozen=True)
class _Limit:
    """Dollars, or tokens whose price is unknown."""

    total: float
    spent: float
    headroom: float
    trial: float
    call: float
    on_calls: float

    def trials(self, calls: int) -> float:
        left = self.total - self.spent - min(self.headroom, self.total / 2) - calls * self.call
        return left / (GROWTH * self.trial) if self.trial else float("inf")

    def calls(self) -> float:
        return (OPTIMIZER_SHARE * self.total - self.on_calls) / (GROWTH * self.call) if self.call else float("inf")


def check_budget(work: Work, problem: ProblemSpec) -> None:
    experiment, optimizer = work.experiment, work.options["model"]
    asking = price(optimizer, *WORST_CALL, billing=experiment.billing) or 0.0
    cost, model = max([(asking, optimizer), *worst_costs(experiment, experiment.live_version.spec, problem)])
    if cost > work.budget:
        raise InputError(
            f"The ${work.budget:g} budget is too low for a search: one call of {model} could cost {dollars(cost)}, "
            "and a call is made only if its worst case fits. Raise the budget, or choose a cheaper model.",
            field="budget",
        )


def affordable(work: Work, *, asks: bool = True) -> Purse:
    """The verdict's trials are part of it. If it `asks` the optimizer no more, nothing is set aside for that."""
    replies = list(work.replies.values_list("cost", "input_tokens", "output_tokens"))
    limits, used = _limits(work, replies), work.trials_planned - work.trials_cancelled
    most = min(work.options["trials"], work.options["trials"] if work.max_trials is None else work.max_trials) - used

    def trials(calls: int) -> int:
        return int(max(min(most, *(limit.trials(calls) for limit in limits)), 0))

    wanted = optimizer_calls(used + trials(0)) - len(replies)
    calls = int(max(min(wanted, *(limit.calls() for limit in limits)), 0)) * asks
    return Purse(trials(calls), calls)


def _limits(work: Work, replies: list[tuple[float | None, int, int]]) -> list[_Limit]:
    billing = work.experiment.billing
    trials = list(work.trials.done().order_by("-id").values_list("cost", "tokens")[:RECENT_TRIALS]) or [(0.0, 0)]
    calls = replies or [(price(work.options["model"], *GUESSED_CALL, billing=billing), *GUESSED_CALL)]
    costs = [cost or 0.0 for cost, _, _ in calls]
    tokens = [sent + received if cost is None else 0 for cost, sent, received in calls]
    worst = [price(model, *WORST_CALL, billing=billing) or 0.0 for model in work.model_specs]
    return [
        _Limit(
            total=work.budget,
            spent=work.committed_cost,
            headroom=max([*worst, 2 * (work.dearest_trial or 0.0)]),
            trial=fmean([cost or 0.0 for cost, _ in trials]),
            call=fmean(costs),
            on_calls=sum(costs[: len(replies)]),
        ),
        _Limit(
            total=work.max_tokens,
            spent=work.unpriced_tokens + work.uncertain_tokens,
            headroom=sum(WORST_CALL),
            trial=fmean([count if cost is None else 0 for cost, count in trials]),
            call=fmean(tokens),
            on_calls=sum(tokens[: len(replies)]),
        ),
    ]
