"""The real `codex` client, on a scripted model. What it writes is then imported."""

import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from coach.costs import costs_of
from coach.importing import import_paths
from coach.models import Session, Suggestion, Turn

pytestmark = [
    pytest.mark.client,
    pytest.mark.django_db,
    pytest.mark.skipif(not shutil.which("codex"), reason="codex isn't on PATH"),
]
USAGE = {
    "input_tokens": 1_000,
    "input_tokens_details": {"cached_tokens": 600},
    "output_tokens": 50,
    "total_tokens": 1_050,
}
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
CONFIG = """
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "http://127.0.0.1:{port}/v1", env_key = "MOCK_KEY" }}
"""


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_subagent = any(item.get("recipient", "/root") != "/root" for item in body["input"])
        script = self.server.scripts["subagent" if is_subagent else "main"]
        id = os.urandom(12).hex()
        item = script.pop(0) | {"call_id": f"call_{id}"} if script else DONE
        events = [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": USAGE}},
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def codex(tmp_path):
    (project := tmp_path / "my project").mkdir()
    for name in "abc":
        (project / f"{name}.py").write_text("x = 0\n")

    def run(calls, *arguments, subagent=()):
        server.scripts = {"main": list(calls), "subagent": list(subagent)}
        command = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", *arguments, "Go."]
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "MOCK_KEY": "none"}
        ended = subprocess.run(
            command, cwd=project, env=environment, input="", capture_output=True, text=True, timeout=120
        )
        assert ended.stdout.strip() == "Done.", ended.stderr
        return re.search(r"session id: (\S+)", ended.stderr)[1]

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        (tmp_path / ".codex").mkdir()
        (tmp_path / ".codex" / "config.toml").write_text(CONFIG.format(port=server.server_port))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield run
        server.shutdown()


def function(name, namespace=None, **arguments):
    return {"type": "function_call", "name": name, "namespace": namespace, "arguments": json.dumps(arguments)}


def script(code):
    return {"type": "custom_tool_call", "name": "exec", "input": code}


def patch(old, new=0):
    return f"*** Begin Patch\n*** Update File: a.py\n@@\n-x = {old}\n+x = {new}\n*** End Patch"


def directly(work):
    if work.startswith("***"):
        return {"type": "custom_tool_call", "name": "apply_patch", "input": work}
    return function("exec_command", cmd=work)


def scripted(work):
    if work.startswith("***"):
        return script(f"text(await tools.apply_patch({json.dumps(work)}))")
    return script(f"text(await tools.exec_command({{cmd: {json.dumps(work)}}}))")


@pytest.mark.parametrize(
    ("call", "model"), [(directly, ["--model", "gpt-5.5"]), (scripted, [])], ids=["direct", "default"]
)
def test_twelve_calls_count_alike_in_either_form(codex, tmp_path, call, model):
    work = ["cat a.py", "cat b.py", "cat c.py", *[patch("nope")] * 3, *(patch(n, n + 1) for n in range(5)), "false"]
    codex(map(call, work), *model)
    counts = import_paths([tmp_path / ".codex" / "sessions"])
    assert (counts["tool_calls"], counts["failed_edits"], counts["unknown_calls"]) == (12, 3, 0)
    said = dict(Suggestion.objects.values_list("rule", "text"))
    assert said.keys() == {"sequential-reads", "failed-edits", "untested-edits"}
    assert "in one call" in said["sequential-reads"]
    assert "2 edits of a.py failed in a row. The text to replace was not found" in said["failed-edits"]
    assert list(Turn.objects.order_by("id").values_list("tokens", flat=True)) == [0, *[1_050] * 12]
    assert [rule.turns for rule in costs_of(None).rules] == [5, 3, 3]


def test_a_script_may_do_several_things_catch_an_error_or_leave_a_command_running(codex, tmp_path):
    codex(
        [
            script("await Promise.all(['a', 'b'].map(name => tools.exec_command({cmd: `cat ${name}.py`})))"),
            script(f"try {{ await tools.apply_patch({json.dumps(patch('nope'))}) }} catch (error) {{ text(error) }}"),
            script('await tools.exec_command({cmd: "sleep 1; ./run_tests", yield_time_ms: 250})'),
            scripted("sleep 2"),
            script("not JavaScript("),
        ]
    )
    import_paths([tmp_path / ".codex" / "sessions"])
    turns = Turn.objects.exclude(calls=[]).order_by("id")
    assert [[(call["actions"], call["outcome"]) for call in turn.calls] for turn in turns] == [
        [(["read"], "ok"), (["read"], "ok")],
        [(["edit"], "failed")],
        [(["test"], "ok")],
        [([], "ok")],
        [(["other"], "failed")],
    ]


def test_a_subagent_and_a_fork_belong_to_their_session(codex, tmp_path):
    spawn = function("spawn_agent", "collaboration", task_name="look", message="Look.")
    calls = [scripted(patch("nope")), scripted(patch("never")), spawn, function("wait_agent", "collaboration")]
    first = codex(calls, subagent=[scripted("cat b.py")])
    codex([scripted("cat c.py")], "fork", first)
    counts = import_paths(sorted((tmp_path / ".codex" / "sessions").rglob("*.jsonl"), reverse=True))
    assert (counts["tool_calls"], counts["subagents"], Suggestion.objects.count()) == (6, 1, 1)
    assert set(Session.objects.values_list("origin", flat=True)) == {first}
