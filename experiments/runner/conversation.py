from collections.abc import Mapping
from dataclasses import replace

from experiments import models
from experiments.providers.base import Origin, Reply, Request
from experiments.providers.provider import Provider
from experiments.runner.calls import Calls
from experiments.runner.link import Link


class Conversation:
    """The model calls of one trial or optimizer step. A reply that was paid for before a crash is not bought again."""

    def __init__(
        self,
        calls: Calls,
        link: Link,
        specs: Mapping[str, str],
        origin: Origin,
        stored: Mapping[str, models.StoredReply],
        owner: Mapping[str, int],
        prefix: str = "",
    ) -> None:
        self._calls, self._link, self._specs, self._origin = calls, link, specs, origin
        self._stored, self._owner, self._prefix = stored, owner, prefix
        self.replies: list[Reply] = []
        self.resolved_models: dict[str, str] = {}
        self.addresses: dict[str, str] = {}

    async def __call__(self, position: str, request: Request) -> Reply:
        provider = self._calls.provider(self._specs[request.role])
        position, request = self._prefix + position, provider.sized(request)
        reply = await self._reply(provider, position, request)
        while roomier := provider.roomier(request, reply):
            position, request = f"{position}/more-room", roomier
            reply = await self._reply(provider, position, request)
        return reply

    async def _reply(self, provider: Provider, position: str, request: Request) -> Reply:
        def keep(reply: Reply) -> None:
            self._link.outbox.replies.append(models.StoredReply.of(request, reply, position=position, **self._owner))

        spec, row = self._specs[request.role], self._stored.get(position)
        if row is not None and row.answers(request):
            reply = row.as_reply()
        else:
            origin = replace(self._origin, seed=f"{self._origin.seed}/{position}")
            reply = await self._calls.ask(provider, request, origin, keep)
            self.addresses[spec] = self._calls.addresses[spec]
        self.replies.append(reply)
        self.resolved_models[spec] = reply.model
        return reply
