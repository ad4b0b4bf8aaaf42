"""A simulated model with a few fixed habits, which docs/witness.md lists. It writes text, and never sees a score."""

import asyncio
from functools import cached_property
from random import Random

from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.templates import RULE_FORMAT
from experiments.practice import answers, optimizer, resolver, writer
from experiments.practice.prompt import read_prompt
from experiments.practice.study import study
from experiments.problems.placeholders import expected_text
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Origin, Request
from experiments.providers.provider import Completion, Provider
from experiments.providers.usage import Usage


class PracticeProvider(Provider):
    behaviour = 1  # Raised when its habits change: that makes another model, whose trials aren't pooled with these.
    concurrency = 32
    is_free = True
    address = "practice"

    def translate(self, request: Request) -> Request:
        """It takes anything, so that any experiment can be tried on it."""
        return request

    async def send(self, request: Request, origin: Origin) -> Completion:
        problem = ProblemSpec(origin.problem_name, origin.problem_data)
        text = await self._text(request, problem, Random(origin.seed))
        calls = answers.tool_calls(text) if request.tools else ()
        return Completion("" if calls else text, "stop", Usage(0, 0), f"practice-{self.behaviour}", tool_calls=calls)

    @cached_property
    def _studying(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def _text(self, request: Request, problem: ProblemSpec, rng: Random) -> str:
        match request.role:
            case "optimizer":
                return optimizer.propose(request, rng)
            case "answerer":
                return answers.answer(request, _right_answer(request, problem), rng)
            case "judge":
                return answers.grade(request, _right_answer(request, problem), rng)
        if request.system == RULE_FORMAT:
            return resolver.RULE
        known = await study(Task.of(problem), self._studying)
        play = writer.write if request.role == "writer" else resolver.resolve
        return play(known, read_prompt(request.user, known), rng)


def _right_answer(request: Request, problem: ProblemSpec) -> str:
    """Of a list of right answers it is the first, unless the prompt asks for JSON, which the list then is."""
    match problem.data.get("expected"):
        case [str(first), *_] if "json" not in f"{request.system}{request.user}".lower():
            return first
    return expected_text(problem)
