"""Fixed trials of each pipeline, and what can be seen of them from outside: what is sent, and what comes of it.

Grades are left out, since they are no part of an answer's fingerprint. So are wordings that only people read.
"""

import asyncio
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from experiments.pipelines.base import RUNTIME_ERROR, TrialInput
from experiments.pipelines.program.pipeline import ProgramPipeline
from experiments.pipelines.prompt.pipeline import PromptPipeline
from experiments.pipelines.prompts import Setup
from experiments.pipelines.registry import build_pipeline
from experiments.pipelines.witness import WitnessPipeline
from experiments.practice import PracticeProvider
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Origin, Reply, Request, ToolCall
from experiments.providers.messages import write_message, write_tool
from tests.experiments.pipelines.witness.harness import DOWN, HALVE, UP, Script, pick

CASE = ProblemSpec("one", {"Name": "Ada {{n}}", "n": 7, "user": {"city": "Oslo"}, "expected": "12"}, "easy")
TEMPLATES = {"system": "You help {{ name }}.\n", "user": "{{n}} in {{user.city}} ({{category}}), {{user}} {x}"}
TOOLS = json.dumps([{"name": "refund", "description": "Pays back.", "parameters": {"type": "object"}}])
WITNESS_TEMPLATES = {
    "writer": "Write {{function}} with {{witnesses}} witnesses.\n{{spec}}",
    "revision": "{{code}}\n{{frozen}}\n{{feedback}}",
    "resolver": "{{spec}}\n{{frozen}}\n{{disputes}}",
    "rule": "State a rule.\n{{spec}}\n{{frozen}}\n{{disputes}}",
}


def sent(request):
    chosen = {name: getattr(request, name) for name in ("max_tokens", "temperature", "preferred_temperature")}
    parts = {"tools": list(map(write_tool, request.tools)), "options": request.options, **chosen}
    messages = list(map(write_message, request.messages))
    return {"messages": messages} | {name: part for name, part in parts.items() if part not in (None, [], {})}


def play(pipeline, problem, setup, ask=None):
    return asyncio.run(pipeline.run(TrialInput(9, problem, 3, setup, ask)))


def prompt():
    def scene(problem, setup):
        requests = []

        async def ask(position, request):
            requests.append(sent(request))
            return Reply(" 12\n", "scripted", 100, 25, 0.0, tool_calls=(ToolCall("refund", {"order": 7}),))

        outcome = play(build_pipeline("prompt", {"check": "exact"}), problem, setup, ask)
        kept = {name: outcome.trace[name] for name in ("answer", "tool_calls")}
        return {"sent": requests, "mtok": outcome.metrics["mtok"], **kept}

    history = [{"role": "user", "content": "Hi {{n}}"}, {"role": "assistant", "content": "Hello."}]
    return {
        "plain": scene(CASE, Setup(TEMPLATES, {}, {})),
        "conversation, tools and options": scene(
            replace(CASE, data={**CASE.data, "messages": history}),
            Setup(TEMPLATES, {"temperature": 0.0, "max_tokens": 20}, {}, TOOLS, '{"seed": 1}'),
        ),
    }


def program():
    def scene(kind, source, **settings):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "bot.py").write_text(source)
            pipeline = build_pipeline(kind, {"folder": folder, "metrics": {"mtok": {"weight": -1}}, **settings})
            outcome = play(pipeline, CASE, Setup(TEMPLATES, {"tries": 2}, {}, TOOLS))
        return {
            "crashed": outcome.status == RUNTIME_ERROR,
            "metrics": dict(outcome.metrics),
            "answer": outcome.trace.get("answer"),
            "given": json.loads(outcome.trace.get("log", "null")),
        }

    result = "{'metrics': {'a': True, 'b': None}, 'tokens': 50, 'output': '<think>Hm.</think>12', 'log': given}"
    command = {"command": [sys.executable, "-S", "bot.py"], "own_placeholders": ["n"]}
    function = {"function": "bot:answer", "python": sys.executable}
    return {
        "command": scene(
            "command", f"import json; given = json.loads(input()); print(json.dumps({result}))", **command
        ),
        "command that fails": scene("command", """print('{"metrics": {"a": 1}}'); raise SystemExit(3)""", **command),
        "function": scene(
            "python",
            f"def answer(case, prompts, seed, hyperparameters, tools):\n given = dict(locals())\n return {result}",
            **function,
        ),
    }


def witness():
    def scene(replies, **hyperparameters):
        script = Script(replies)
        outcome = play(WitnessPipeline({}), HALVE, Setup(WITNESS_TEMPLATES, hyperparameters, {}), script)
        requests = {position: sent(request) for position, request in script.requests.items()}
        return {"sent": requests, "status": outcome.status, "metrics": dict(outcome.metrics)}

    even = "assert halve(4) == 2\n"
    dispute = {"1/writer-a": DOWN + "assert halve(3) == 1", "1/writer-b": UP + even, "1/resolver": pick("1")}
    stubborn = {"2/writer-b": UP, "2/rule": "Rule: Round down.", "3/writer-b": UP}
    floats = f"```python\n{DOWN.replace('//', '/')}{even}with pytest.raises(TypeError): halve('a')\n```"
    return {
        "a dispute that is settled": scene(dispute | {"2/writer-b": DOWN}),
        "a stubborn writer": scene(dispute | stubborn, max_rounds=5),
        "without escalation": scene(dispute | stubborn, escalation=False),
        "a repair, floats and an exception": scene(
            {"1/writer-a": "Gladly!", "1/writer-a/repair": floats, "1/writer-b": DOWN + even}
        ),
    }


def practice():
    async def replies(role, text, problem):
        provider, request = PracticeProvider(), Request.of(role, "", text)
        origins = [Origin(str(seed), problem.name, problem.data) for seed in range(8)]
        return [(await provider.complete(request, origin)).text for origin in origins]

    return {
        "answerer": asyncio.run(replies("answerer", "What is it?", CASE)),
        "advised answerer": asyncio.run(replies("answerer", "Check your work. Reply with only the answer.", CASE)),
        "judge": asyncio.run(replies("judge", "<answer-1>\n12\n</answer-1>", CASE)),
        "writer": asyncio.run(replies("writer", "Write it, with 3 witnesses.", HALVE)),
    }


# Each class that declares a `behaviour`, and its scenes.
SCENES = {PromptPipeline: prompt, ProgramPipeline: program, WitnessPipeline: witness, PracticeProvider: practice}
