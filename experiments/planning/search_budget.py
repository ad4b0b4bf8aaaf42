"""What a search may still spend under all its limits, so that it ends with a verdict and not with a pause."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from experiments.errors import InputError
from experiments.models import Experiment, Work
from experiments.optimizer.asking import FAILURES_SHOWN, SUCCESSES_SHOWN
from experiments.optimizer.briefing import LIMIT
from experiments.optimizer.changes import all_text
from experiments.optimizer.propose import ROLE
from experiments.optimizer.search import Purse, optimizer_calls
from experiments.planning.pricing import worst_costs
from experiments.providers.base import ANSWER_ROOM, Request
from experiments.providers.provider import THINKING_ROOM
from experiments.providers.registry import open_provider, price
from experiments.verdicts import dollars

RECENT_TRIALS = 100
GUESSED_CALL = (5000, 600)  # The optimizer's tokens in and out, until it has replied.
GROWTH = 1.25  # Prompts get longer as a search goes on.
OPTIMIZER_SHARE = 0.5  # of a limit, at most
# A call is sent only if its worst case fits, which is a token for each byte, and a reply that fills its room.
BRIEFING_BYTES, RECORD_BYTES, BYTES_PER_TOKEN = 3000, 500, 5  # A briefing has a record of each trial shown.

_Reply = tuple[float | None, int, int]  # Its cost, and its tokens in and out.


@dataclass(frozen=True)
class _Limit:
    """Dollars, or tokens whose price is unknown."""

    total: float
    trial: float
    call: float  # of the optimizer
    worst_trial: float
    worst_call: float
    spent: float = 0.0
    on_calls: float = 0.0

    def trials(self, calls: int) -> float:
        left = self.total - self.spent - self.worst_trial - calls * self.call
        return left / (GROWTH * self.trial) if self.trial else math.inf

    def calls(self) -> float:
        if not self.call:
            return math.inf
        share = max((OPTIMIZER_SHARE * self.total - self.on_calls) / (GROWTH * self.call), not self.on_calls)
        return min(share, (self.total - self.spent - self.worst_call) / (GROWTH * self.call) + 1)


def check_budget(experiment: Experiment, model: str, budget: float) -> None:
    cost, dearest = max((_worst_call(experiment, model, *_worst_size(experiment)), model), _worst_trial(experiment))
    if cost > budget:
        raise InputError(
            f"The ${budget:g} budget is too low for a search: one call of {dearest} could cost {dollars(cost)}, "
            "and a call is made only if its worst case fits. Raise the budget, or choose a cheaper model.",
            field="budget",
        )


def expected_purse(experiment: Experiment, model: str, most: int, budget: float, trial: float, call: float) -> Purse:
    """What a budget is likely to cover, given the price of a trial and of a call of the optimizer."""
    check_budget(experiment, model, budget)
    worst = _worst_trial(experiment)[0], _worst_call(experiment, model, *_worst_size(experiment))
    return _purse([_Limit(budget, trial / GROWTH, call, *worst)], most)


def affordable(work: Work, *, asks: bool = True) -> Purse:
    """The verdict's trials are part of it. If it `asks` the optimizer no more, nothing is set aside for that."""
    replies = list(work.replies.values_list("cost", "input_tokens", "output_tokens"))
    most = min(work.options["trials"], work.options["trials"] if work.max_trials is None else work.max_trials)
    used = work.trials_planned - work.trials_cancelled
    return _purse(_limits(work, replies), most - used, used, len(replies) if asks else math.inf)


def _purse(limits: list[_Limit], most: int, used: int = 0, asked: float = 0) -> Purse:
    def trials(calls: int) -> int:
        return int(max(min(most, *(limit.trials(calls) for limit in limits)), 0))

    calls = int(max(min(optimizer_calls(used + trials(0)) - asked, *(limit.calls() for limit in limits)), 0))
    return Purse(trials(calls), calls)


def _limits(work: Work, replies: list[_Reply]) -> list[_Limit]:
    experiment, model = work.experiment, work.options["model"]
    trials = list(work.trials.done().order_by("-id").values_list("cost", "tokens")[:RECENT_TRIALS]) or [(0.0, 0)]
    calls = replies or [(price(model, *GUESSED_CALL, billing=experiment.billing), *GUESSED_CALL)]
    costs = [cost or 0.0 for cost, _, _ in calls]
    tokens = [sent + received if cost is None else 0 for cost, sent, received in calls]
    trial_tokens = fmean([count for _, count in trials])
    size, room = _worst_size(experiment, trial_tokens, replies)
    return [
        _Limit(
            total=work.budget,
            trial=fmean([cost or 0.0 for cost, _ in trials]),
            call=fmean(costs),
            worst_trial=max(_worst_trial(experiment)[0], 2 * (work.dearest_trial or 0.0)),
            worst_call=_worst_call(experiment, model, size, room),
            spent=work.committed_cost,
            on_calls=sum(costs[: len(replies)]),
        ),
        _Limit(
            total=work.max_tokens,
            trial=fmean([count if cost is None else 0 for cost, count in trials]),
            call=fmean(tokens),
            worst_trial=BYTES_PER_TOKEN * trial_tokens + ANSWER_ROOM,
            worst_call=size + room,
            spent=work.unpriced_tokens + work.uncertain_tokens,
            on_calls=sum(tokens[: len(replies)]),
        ),
    ]


def _worst_size(experiment: Experiment, trial_tokens: float = 0, replies: Sequence[_Reply] = ()) -> tuple[int, int]:
    """The bytes of the next briefing, and the room for its reply."""
    records = min((FAILURES_SHOWN + SUCCESSES_SHOWN) * (RECORD_BYTES + BYTES_PER_TOKEN * trial_tokens), LIMIT)
    first = (
        BRIEFING_BYTES + len((experiment.pipeline.rules + all_text(experiment.live_version.spec)).encode()) + records
    )
    size = int(max([first, *(GROWTH * BYTES_PER_TOKEN * sent for _, sent, _ in replies)]))
    return size, THINKING_ROOM if any(received > ANSWER_ROOM / 2 for _, _, received in replies) else ANSWER_ROOM


def _worst_call(experiment: Experiment, model: str, size: int, room: int) -> float:
    provider = open_provider(model, experiment.billing)
    return provider.worst_cost(provider.with_room(replace(Request.of(ROLE, "", "x" * size), room=room))) or 0.0


def _worst_trial(experiment: Experiment) -> tuple[float, str]:
    """Of its dearest call, with that call's model."""
    problems = [revision.spec() for revision in experiment.problem_set.current_revisions()[:1]]
    costs = (each for problem in problems for each in worst_costs(experiment, experiment.live_version.spec, problem))
    cost, model = max(costs, default=(0.0, ""))
    return GROWTH * cost, model
