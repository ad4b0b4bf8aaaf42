import asyncio
from dataclasses import replace

from experiments.pipelines.base import TrialInput
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.witness import WitnessPipeline
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Reply

PIPELINE = WitnessPipeline({})
HALVE = ProblemSpec(
    "halve",
    {
        "reference": 'def halve(n, by=2):\n    """Halve n."""\n    # secret remark\n    return n // by + 0\n',
        "inputs": ["halve(1000)", "halve(1001)", "halve(-1001)", "halve(n=1002)"],
    },
)
DOWN = "def halve(n, by=2):\n    return n // by\n"
UP = "def halve(n, by=2):\n    return -(-n // by)\n"


def version(model="openai:scripted", **hyperparameters):
    return VersionSpec(dict(PIPELINE.default_templates), {}, hyperparameters, dict.fromkeys(PIPELINE.roles, model))


def pick(*results):
    """A resolver that rules for these results, wherever they are shown."""

    def reply(request):
        shown = [line.strip().partition(": ") for line in request.user.split("\n") if line.startswith("   ")]
        labels = [label for label, _, result in shown if result in results]
        return "\n".join(f"{number}: {label} - it rounds so" for number, label in enumerate(labels, 1))

    return reply


class Script:
    """Replies by position, such as "1/writer-a". A call that isn't scripted fails the test."""

    def __init__(self, replies):
        self.replies = replies
        self.requests = {}

    async def __call__(self, position, request):
        position = position.removeprefix("round-")
        self.requests[position] = request
        reply = self.replies[position]
        if isinstance(reply, Exception):
            raise reply
        return Reply(reply(request) if callable(reply) else reply, "scripted", 100, 25, 0.0)


def play(replies, problem=HALVE, seed=0, spare=False, **hyperparameters):
    """Every reply must be asked for, unless there are some to `spare`."""
    script = Script(replies)
    outcome = asyncio.run(
        PIPELINE.run(TrialInput(1, problem, seed, version(**hyperparameters).for_category(""), script))
    )
    assert spare or script.requests.keys() == replies.keys()
    return outcome, script.requests


def with_data(**data):
    return replace(HALVE, data={**HALVE.data, **data})
