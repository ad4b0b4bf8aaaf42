"""Between batches: let `planning` say what comes next, and put its question to the optimizer if it has one."""

from experiments.models import Lease
from experiments.providers.base import Origin, Outage
from experiments.runner.calls import Calls, outage_pause
from experiments.runner.conversation import Conversation
from experiments.runner.database import DatabaseThread
from experiments.runner.link import Link


async def plan_next(lease: Lease, link: Link, calls: Calls) -> None:
    from experiments.planning.advance import advance  # The gate's numpy isn't needed before the first call.

    # A thread of its own, so that the lease is renewed however long the gate takes.
    database = DatabaseThread()
    try:
        step = await database.run(advance, lease)
        if step is not None:
            owner = {"campaign_id": lease.work_id}
            ask = Conversation(
                calls, link, {"optimizer": step.model}, Origin(step.seed), step.replies, owner, step.prefix
            )
            await database.run(step.record, await step.consult(ask))
    except Outage as outage:
        link.halt(outage_pause(outage))
    finally:
        database.close()
