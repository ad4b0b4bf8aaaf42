"""Handing out pending trials, and writing down finished ones."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from experiments.models import Lease, StoredReply, Trace, Trial, Work
from experiments.models.work import DEFAULT_UNPRICED_TRIALS, PauseReason
from experiments.problems.problem import ProblemSpec, Split
from experiments.runner.messages import Claim, Result

LOSSES_BEFORE_RETRY_ALONE = 3


def trials_allowed(work: Work, *, runs_users_program: bool) -> int | None:
    """How many more trials may finish before the work pauses, where that is limited."""
    if work.max_trials is not None:
        return work.max_trials - work.trials_done
    return DEFAULT_UNPRICED_TRIALS - work.unpriced_trials if runs_users_program else None


def trial_limit_pause(work: Work) -> PauseReason:
    reached = (
        f"The limit of {work.max_trials:,} trials is reached"
        if work.max_trials is not None
        else f"The command reports no cost, and has been run {work.unpriced_trials:,} times"
    )
    return PauseReason(Work.Pause.LIMIT, f"{reached}. Raise the trial limit to go on.")


def claim(pending: QuerySet[Trial], lease: Lease, count: int) -> list[Claim]:
    rows = list(
        pending.order_by("id").values_list(
            "id",
            "seed",
            "version_id",
            "revision__problem__name",
            "revision__data",
            "revision__category",
            "revision__split",
            "revision__digest",
        )[:count]
    )
    if not rows:
        return []
    ids = [row[0] for row in rows]
    Trial.objects.filter(pk__in=ids).update(state=Trial.State.LEASED, lease=lease)
    replies: dict[int | None, dict[str, StoredReply]] = defaultdict(dict)
    for reply in StoredReply.objects.filter(trial__in=ids):
        replies[reply.trial_id][reply.position] = reply
    return [
        Claim(pk, seed, version_id, ProblemSpec(name, data, category, cast(Split, split)), digest, replies[pk])
        for pk, seed, version_id, name, data, category, split, digest in rows
    ]


def store_replies(replies: Sequence[StoredReply], *, overwrite: bool) -> None:
    """Only the trial's present holder overwrites: its trace will rest on the reply that it got."""
    fields = ["system", "user", "text", "model", "input_tokens", "output_tokens", "cost", "finish"]
    for owner in ("trial", "campaign"):
        owned = [reply for reply in replies if getattr(reply, f"{owner}_id")]
        if not owned:
            continue
        for reply in owned:
            reply.pk = None  # A commit that failed may have left one.
        if overwrite:
            StoredReply.objects.bulk_create(
                owned, update_conflicts=True, unique_fields=[owner, "position"], update_fields=fields
            )
        else:
            StoredReply.objects.bulk_create(owned, ignore_conflicts=True)


def store_results(work: Work, results: Sequence[Result]) -> None:
    """The caller holds the work's lock, and has checked that these trials are still its own."""
    if not results:
        return
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    # `bulk_update` builds a CASE for each column and row, which costs more than the rest of a trial.
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {Trial._meta.db_table} SET state = 'done', lease_id = NULL, status = %s, metrics = %s, "
            "error = %s, diagnoses = %s, resolved_models = %s, addresses = %s, tokens = %s, cost = %s, "
            "finished_at = %s WHERE id = %s",
            [
                (
                    result.status,
                    json.dumps(result.metrics),
                    result.error,
                    json.dumps(result.diagnoses),
                    json.dumps(result.resolved_models),
                    json.dumps(result.addresses),
                    result.tokens,
                    result.cost,
                    now,
                    result.trial_id,
                )
                for result in results
            ],
        )
    Trace.objects.bulk_create(Trace(trial_id=result.trial_id, data=result.trace) for result in results)
    work.trials_done += len(results)
