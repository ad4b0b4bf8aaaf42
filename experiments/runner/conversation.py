from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from experiments import models
from experiments.providers.base import Finish, Reply, Request
from experiments.runner.calls import Calls
from experiments.runner.link import Link
from experiments.text import storable


class Conversation:
    """The model calls of one trial or optimizer step. A reply that was paid for before a crash is not bought again."""

    def __init__(
        self,
        calls: Calls,
        link: Link,
        specs: Mapping[str, str],
        seed: str,
        stored: Mapping[str, models.StoredReply],
        owner: Mapping[str, int],
        prefix: str = "",
    ) -> None:
        self._calls, self._link, self._specs, self._seed = calls, link, specs, seed
        self._stored, self._owner, self._prefix = stored, owner, prefix
        self.replies: list[Reply] = []
        self.resolved_models: dict[str, str] = {}
        self.addresses: dict[str, str] = {}

    async def __call__(self, position: str, request: Request) -> Reply:
        position = self._prefix + position
        spec = self._specs[request.role]
        request = replace(
            request, seed=f"{self._seed}/{position}", system=storable(request.system), user=storable(request.user)
        )

        def keep(reply: Reply) -> None:
            asked = {"position": position, "role": request.role, "system": request.system, "user": request.user}
            self._link.outbox.replies.append(models.StoredReply(**self._owner, **asked, **vars(reply)))

        row = self._stored.get(position)
        if row is not None and (row.system, row.user) == (request.system, request.user):
            reply = Reply(row.text, row.model, row.input_tokens, row.output_tokens, row.cost, cast(Finish, row.finish))
        else:
            reply = await self._calls.ask(spec, request, keep)
            self.addresses[spec] = self._calls.addresses[spec]
        self.replies.append(reply)
        self.resolved_models[spec] = reply.model
        return reply
