import asyncio

from experiments.providers.base import Request
from experiments.providers.prices import LIST_PRICES
from experiments.providers.registry import open_provider

REQUEST = Request.of("answerer", "Be brief.", "What is six times seven?", max_tokens=100, temperature=0.5)


def with_provider(spec, use, billing=LIST_PRICES):
    async def run():
        provider = open_provider(spec, billing)
        try:
            return await use(provider)
        finally:
            await provider.close()

    return asyncio.run(run())


def asking(user, system="Be brief.", **settings):
    return Request.of("answerer", system, user, **settings)


def call(spec, request=REQUEST):
    return with_provider(spec, lambda provider: provider.complete(request))


async def ask(provider, request):
    """As the runner asks: with room, and again if thinking used it up. Returns every reply that was paid for."""
    request = provider.sized(request)
    replies = [await provider.complete(request)]
    while request := provider.roomier(request, replies[-1]):
        replies.append(await provider.complete(request))
    return replies


def ask_in_turn(spec, *requests, billing=LIST_PRICES):
    async def all_of_them(provider):
        return [reply for request in requests for reply in await ask(provider, request)]

    return with_provider(spec, all_of_them, billing)
