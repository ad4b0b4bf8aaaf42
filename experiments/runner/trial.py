"""Running one claimed trial to a result. No way out of here loses it: it ends done, or goes back to pending."""

import math
import traceback
from collections.abc import Mapping
from dataclasses import asdict

from experiments.metric import Metric
from experiments.models.work import Halted
from experiments.pipelines.base import RUNTIME_ERROR, Outcome, Pipeline, TrialInput
from experiments.providers.base import Outage
from experiments.runner.conversation import Conversation
from experiments.runner.messages import Result
from experiments.text import storable

MAX_ERROR = 4000


async def outcome_of(pipeline: Pipeline, trial: TrialInput) -> Outcome:
    try:
        return await pipeline.run(trial)
    except (Halted, Outage):
        raise
    except Exception as error:
        cause = "".join(traceback.format_exception_only(error)).strip()
        return Outcome(RUNTIME_ERROR, {}, trial.trace, error=cause)


def result_of(trial_id: int, outcome: Outcome, conversation: Conversation, weights: Mapping[str, Metric]) -> Result:
    error = outcome.error if outcome.status == RUNTIME_ERROR else _unusable(outcome.metrics, weights)
    crashed = outcome.status == RUNTIME_ERROR or bool(error)
    costs = [outcome.cost, *(reply.cost for reply in conversation.replies)]
    return Result(
        trial_id=trial_id,
        status=RUNTIME_ERROR if crashed else outcome.status,
        metrics={} if crashed else storable(dict(outcome.metrics)),
        trace=storable(outcome.trace),
        error=storable(error or outcome.error)[:MAX_ERROR],
        diagnoses=storable([asdict(diagnosis) for diagnosis in outcome.diagnoses]),
        resolved_models=conversation.resolved_models,
        addresses=conversation.addresses,
        tokens=outcome.tokens + sum(reply.tokens for reply in conversation.replies),
        cost=None if None in costs else sum(cost or 0.0 for cost in costs),
    )


def _unusable(metrics: Mapping[str, float], weights: Mapping[str, Metric]) -> str:
    if missing := [name for name in weights if name not in metrics]:
        return f"The trial reported no metric {' or '.join(map(repr, missing))}, which the score needs."
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        return f"The metric {', '.join(broken)} isn't a finite number."
    return ""
