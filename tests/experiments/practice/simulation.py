import asyncio
from dataclasses import replace
from functools import cache

from experiments.digest import digest
from experiments.pipelines.base import TrialInput
from experiments.practice import PracticeProvider
from experiments.problems.files import read_problems
from experiments.problems.problem import builtin_path
from experiments.providers.base import Origin
from tests.experiments.pipelines.witness.harness import PIPELINE, version

BASE = version("practice")


@cache
def problems():
    return {problem.name: problem for problem in read_problems(builtin_path()).problems}


def advised(parent, **additions):
    added = {name: f"{parent.templates[name]}\n\n{text}" for name, text in additions.items()}
    return replace(parent, templates=parent.templates | added)


def simulate(spec, problem, seeds, requests=None):
    setup, provider = spec.for_category(problem.category), PracticeProvider()

    async def trial(seed):
        async def ask(position, request):
            if requests is not None:
                requests.append(request)
            origin = Origin(digest([setup.templates, problem.name, seed, position]), problem.name, problem.data)
            return await provider.complete(request, origin)

        return await PIPELINE.run(TrialInput(seed, problem, seed, setup, ask))

    async def trials():
        return [await trial(seed) for seed in seeds]

    return asyncio.run(trials())
