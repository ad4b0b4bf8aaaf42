"""A simulated model with a few fixed habits, which docs/witness.md lists. It writes text, and never sees a score."""

import asyncio
from pathlib import Path
from random import Random

from experiments.pipelines.source import source_digest
from experiments.pipelines.witness.templates import RULE_FORMAT
from experiments.practice import answers, optimizer, resolver, writer
from experiments.practice.prompt import read_prompt
from experiments.practice.study import study
from experiments.providers.base import Reply, Request
from experiments.providers.usage import likely_tokens


class PracticeProvider:
    def __init__(self) -> None:
        self._studying = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        text = await self._text(request, Random(request.seed))
        # An upgrade that changes these habits makes another model, whose trials mustn't be pooled with this one's.
        model = f"practice-{source_digest(Path(__file__).parent)[:6]}"
        return Reply(text, model, likely_tokens(request.system + request.user), likely_tokens(text), 0.0)

    def worst_cost(self, request: Request) -> float:
        return 0.0

    async def close(self) -> None:
        """Nothing is held open."""

    async def _text(self, request: Request, rng: Random) -> str:
        if request.inputs:
            if request.system == RULE_FORMAT:
                return resolver.RULE
            known = await study(request, self._studying)
            play = writer.write if request.role == "writer" else resolver.resolve
            return play(known, read_prompt(request.user, known), rng)
        if request.role == "optimizer":
            return optimizer.propose(request, rng)
        if request.role == "judge" and request.readings:
            return answers.grade(request, rng)
        return answers.answer(request, rng)
