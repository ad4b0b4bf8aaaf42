import asyncio

from experiments.providers.base import Request
from experiments.providers.registry import open_provider

REQUEST = Request.of("answerer", "Be brief.", "What is six times seven?", max_tokens=100, temperature=0.5)


def with_provider(spec, use):
    async def run():
        provider = open_provider(spec)
        try:
            return await use(provider)
        finally:
            await provider.close()

    return asyncio.run(run())


def asking(user, system="Be brief.", **settings):
    return Request.of("answerer", system, user, **settings)


def call(spec, request=REQUEST):
    return with_provider(spec, lambda provider: provider.complete(request))
