import asyncio
import socket
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from experiments.errors import InputError
from experiments.pipelines.base import RUNTIME_ERROR, ProgramOutage, TrialInput
from experiments.pipelines.program.python import PythonPipeline
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.problem import ProblemSpec
from tests.experiments.pipelines.program.test_command_pipeline import sleeper_ends
from tests.experiments.pipelines.program.test_program import write

SETUP = Setup({"main": "Do {{task}}"}, {"tries": 2}, {})
# Each case's task is a statement, so that one process can be put through many endings.
OBEDIENT = """
import json, os, socket, subprocess, sys, time, urllib.error
def answer(case, prompts):
    names = dict(globals(), result={"metrics": {"pid": os.getpid()}})
    exec(case["task"], names)
    return names["result"]
"""
SLEEPER = "open('pid', 'w').write(str(subprocess.Popen(['sleep', '60'], start_new_session=%s).pid))\n"


def function(folder, source=OBEDIENT, **settings):
    write(folder / "app/bot.py", textwrap.dedent(source))
    return PythonPipeline({"function": "app.bot:answer", "python": sys.executable, "folder": str(folder), **settings})


def run(pipeline, *tasks):
    async def one(task):
        try:
            return await pipeline.run(
                TrialInput(9, ProblemSpec("one", {"task": task, "expected": "yes"}, "easy"), 3, SETUP, None)
            )
        except ProgramOutage as outage:
            return outage

    async def each():
        return [await one(task) for task in tasks]

    return asyncio.run(each())


def test_the_function_gets_the_case_without_its_answer_and_what_else_it_asks_for(tmp_path):
    source = """
    async def answer(case, prompts, seed, hyperparameters=None):
        print("working")
        return {"output": [case, prompts, seed, hyperparameters], "metrics": {"a": True, "b": None}}
    """
    (outcome,) = run(function(tmp_path, source), "007")
    assert outcome.trace["answer"] == (
        '[{"id": "one", "category": "easy", "task": "007"}, {"main": "Do 007"}, 3, {"tries": 2}]'
    )
    assert (outcome.metrics, outcome.trace["stderr"], outcome.cost) == ({"a": 1.0}, "working\n", 0.0)


def test_a_process_serves_many_trials_and_is_replaced_when_it_dies(tmp_path):
    endings = {
        "raise KeyError('x')": "raised KeyError: 'x'.",
        "sys.exit(3)": "called exit(3)",
        "result = None": "returned None",
        "result = {'output': object()}": "can't be written as JSON",
        "result = 'x' * 2_000_000": "over the limit",
        "result = {'metrics': {'a': float('nan')}}": "not a finite number",
        "result = {'metrics': {}, 'usage': {'input_tokens': 'many'}}": "'usage'",
        "input()": "EOFError",
    }
    first, *failed, same, killed, fresh = run(function(tmp_path), "", *endings, "", "os.kill(os.getpid(), 9)", "")
    for outcome, message in zip(failed, endings.values(), strict=True):
        assert (outcome.status, message in outcome.error) == (RUNTIME_ERROR, True), outcome.error
    assert "signal 9" in killed.error
    assert first.metrics == same.metrics != fresh.metrics
    assert not psutil.pid_exists(int(fresh.metrics["pid"]))


def test_an_outage_is_no_score_and_what_was_spent_before_a_failure_counts(tmp_path):
    bill = "print(json.dumps({'cost': 2})); print('more')\n"
    limited = "raise urllib.error.HTTPError('', 429, 'Too Many Requests', {}, None)"
    refused = "raise urllib.error.URLError(ConnectionRefusedError())"
    *outages, crash = run(function(tmp_path), bill + "sys.exit(75)", limited, refused, bill + "1 / 0")
    assert [outage.kind for outage in outages] == ["quota", "rate-limit", "connection"]
    assert (outages[0].cost, crash.cost, crash.status) == (2, 2, RUNTIME_ERROR)


def test_usage_is_priced_and_its_model_reported(tmp_path):
    usage = "result['usage'] = {'model': '%s', 'prompt_tokens': 10_000, 'completion_tokens': 1000}"
    known, unknown = run(function(tmp_path), usage % "gpt-4o-mini", usage % "ours")
    assert (known.model, known.tokens, known.cost) == ("gpt-4o-mini", 11_000, pytest.approx(0.0021))
    assert (unknown.model, unknown.tokens, unknown.cost) == ("ours", 11_000, None)


@pytest.mark.parametrize(("settings", "cost"), [({}, None), ({"cost": 0.25}, 0.25)])
def test_a_function_is_free_only_until_it_reaches_out(tmp_path, settings, cost):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.create_connection({server.getsockname()}).close()"
        outcomes = run(function(tmp_path, **settings), "", connect, "")
    assert [outcome.cost for outcome in outcomes] == [cost or 0.0, cost, cost]


def test_secrets_are_not_stored_even_from_a_dotenv_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-swordfish")
    write(tmp_path / ".env", "export OTHER_TOKEN='tk-swordfish'\n")
    monkeypatch.setenv("WEAK_PASSWORD", "postgres")
    both = "text = os.environ['SOME_API_KEY'] + open('.env').read() + 'postgres'; print(text)\n"
    outcomes = run(function(tmp_path), both + "result['output'] = text", both + "raise ValueError(text)")
    assert outcomes[0].trace["answer"] == "[SOME_API_KEY]export OTHER_TOKEN='[OTHER_TOKEN]'\npostgres"
    assert "swordfish" not in repr(outcomes)


@pytest.mark.parametrize(("rest", "timeout", "status"), [("time.sleep(60)", 0.5, RUNTIME_ERROR), ("", 30, "DONE")])
def test_nothing_outlives_the_work(tmp_path, rest, timeout, status):
    (outcome,) = run(function(tmp_path, timeout=timeout), SLEEPER % True + rest)
    assert (outcome.status, outcome.trace["timed_out"]) == (status, status == RUNTIME_ERROR)
    assert sleeper_ends(tmp_path)


def test_nothing_outlives_a_killed_worker(tmp_path):
    function(tmp_path)
    code = (
        "import asyncio, pathlib, sys; from experiments.programs.function import Function;"
        "asyncio.run(Function('app.bot:answer', pathlib.Path(sys.argv[1])).call([{'task': sys.argv[2]}, {}], {}, 60))"
    )
    task = SLEEPER % False + "open('ready', 'w'); time.sleep(60)"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path, task]) as worker:
        while not (tmp_path / "ready").exists() and worker.poll() is None:
            time.sleep(0.01)
        worker.kill()
    assert sleeper_ends(tmp_path)


def test_a_failed_import_is_named(tmp_path):
    (outcome,) = run(function(tmp_path, "import no_such_package\ndef answer(): ..."), "")
    assert "could not be imported: it raised ModuleNotFoundError: No module named 'no_such_package'" in outcome.error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"function": "app.bot"}, "app.bot:answer"),
        ({"function": "app.boot:answer"}, "there is no module app.boot"),
        ({"function": "app/bot.py:reply"}, "bot.py has no reply"),
        ({"source": "def answer(:"}, "line 1 of bot.py has a syntax error"),
        ({"python": ".venv/bin/python"}, "was not found"),
    ],
)
def test_what_could_not_run_is_reported_first(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        function(tmp_path, **settings).check(VersionSpec({"main": "Do it."}), [])


def test_the_folders_virtual_environment_is_the_default(tmp_path):
    write(tmp_path / ".venv/pyvenv.cfg", "")
    (tmp_path / ".venv/bin").mkdir()
    (tmp_path / ".venv/bin/python").symlink_to(sys.executable)
    assert function(tmp_path, python=None).function.interpreter() == str(tmp_path / ".venv/bin/python")


def test_imported_modules_are_the_program_wherever_they_are_and_however_late(tmp_path):
    source = """
    import os, sys
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "..", "lib"))
    import outside
    from . import beside
    def answer(case, prompts):
        from deep.er import late
    """
    folder = tmp_path / "evals"
    modules = ["../lib/outside.py", "app/beside.py", "src/deep/er/late.py", "src/deep/er/next.py", "plugins/one.py"]
    for name in (*modules, "app/unused.py", "tests/test_bot.py"):
        write(folder / name, "")
    write(folder / "src/deep/er/late.py", "from .next import *; import plugins")
    write(folder / "plugins/__init__.py", "import importlib; importlib.import_module(f'plugins.{name}')")
    pipeline = function(folder, source)
    assert set(pipeline.function.imports().files) == {"app/bot.py", "plugins/__init__.py", *modules}
    before = pipeline.identity()
    write(folder / "app/unused.py", "x = 1")
    assert pipeline.identity() == before
    write(folder / "../lib/outside.py", "x = 1")
    assert pipeline.identity() != before


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"input_tokens": 0, "cache_creation_input_tokens": 100_000, "cache_read_input_tokens": None}, 0.125),
        ({"input_tokens": 0, "cache_read_input_tokens": 100_000}, 0.01),
        ({"prompt_tokens": 100_000, "cache_read_input_tokens": 100_000}, 0.01),
        ({"input_tokens": 100_000, "input_tokens_details": {"cached_tokens": 100_000}}, 0.01),
        ({"prompt_tokens": 100_000, "cost": 0.3}, 0.3),
    ],
)
def test_a_vendors_own_usage_is_billed_whole_and_compared_undiscounted(tmp_path, usage, cost):
    usage |= {"model": "claude-haiku-4-5", "output_tokens": 0}
    (outcome,) = run(function(tmp_path), f"result['usage'] = {usage}")
    assert (outcome.tokens, outcome.cost, outcome.metrics["cost"]) == pytest.approx((100_000, cost, 0.1))


def answers_under(pipeline, *texts):
    async def each():
        case, setups = ProblemSpec("one", {}), (Setup({"main": text}, {}, {}) for text in texts)
        return [await pipeline.run(TrialInput(9, case, 3, setup, None)) for setup in setups]

    return asyncio.run(each())


@pytest.mark.parametrize(
    ("name", "text", "settings", "reading"),
    [
        ("texts.py", 'A = "disk"\nB = A + ""\n', {"prompts": {"main": "texts.py:A"}}, "from texts import B as TEXT"),
        ("t.json", '{"a": "disk"}', {"prompts": {"main": "t.json:a"}}, "TEXT = json.load(open('t.json', 'rb'))['a']"),
        ("p/main.md", "disk", {"prompts_folder": "p"}, "TEXT = pathlib.Path('app/../p/main.md').read_text()"),
    ],
)
def test_a_function_that_reads_its_own_prompts_gets_those_of_the_version(tmp_path, name, text, settings, reading):
    write(tmp_path / name, text)
    source = f"import json, os, pathlib\n{reading}\n"
    source += "def answer(case, prompts):\n    return {'output': TEXT, 'metrics': {'pid': os.getpid()}}"
    outcomes = answers_under(function(tmp_path, source, **settings), "old", "new", "old")
    assert [outcome.trace["answer"] for outcome in outcomes] == ["old", "new", "old"]
    assert outcomes[0].metrics == outcomes[2].metrics
    assert (tmp_path / name).read_text() == text
    assert not list(tmp_path.glob("__pycache__/texts*"))


def test_a_function_that_takes_the_prompts_it_is_given_keeps_one_process_for_all_versions(tmp_path):
    write(tmp_path / "p/main.md", "disk")
    source = "import os\ndef answer(case, prompts):\n    return {'metrics': {'pid': os.getpid()}}"
    old, new = answers_under(function(tmp_path, source, prompts_folder="p"), "old", "new")
    assert old.metrics == new.metrics


def test_a_version_that_cant_be_put_into_the_file_is_never_measured_with_the_text_on_disk(tmp_path):
    write(tmp_path / "texts.py", 'A = "disk".strip()')
    source = "from texts import A\ndef answer(case, prompts):\n    return A"
    (outcome,) = answers_under(function(tmp_path, source, prompts={"main": "texts.py:A"}), "  indented")
    assert "can't be put into the file" in outcome.error
