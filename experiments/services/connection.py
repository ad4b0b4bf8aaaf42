import asyncio

from experiments.errors import InputError
from experiments.providers.base import Outage, Reply, Request, RequestRejected
from experiments.providers.registry import is_simulated, open_provider

TIMEOUT = 60


def test_connection(model_spec: str) -> str:
    """Makes one call of a few tokens."""
    if is_simulated(model_spec):
        return "The practice model is simulated, and needs no connection."
    try:
        reply = asyncio.run(_ask(model_spec))
    except (Outage, RequestRejected) as error:
        raise InputError(str(error)) from None
    except TimeoutError:
        raise InputError(f"{model_spec} didn't answer within {TIMEOUT} s.") from None
    cost = "its price is unknown" if reply.cost is None else f"the call cost ${reply.cost:.5f}"
    return f"{model_spec} answered as {reply.model}; {cost}."


async def _ask(model_spec: str) -> Reply:
    provider = open_provider(model_spec)
    try:
        request = Request("answerer", "", "Reply with the word ok.", max_tokens=32)
        return await asyncio.wait_for(provider.complete(request), TIMEOUT)
    finally:
        await provider.close()
