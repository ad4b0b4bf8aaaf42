"""One trial: Claude Code repairs one task in a fresh workspace. This script's arguments go to `claude`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from checks import failures

from experiments.sandbox import SandboxError, status
from kibitzer_site import bootstrap

OUTAGE = 75
TASK = (
    "Repair the Python code in this folder. {task}\nRun `run-tests` to check it: no other way to run code is allowed."
)
# None of your own settings, hooks, MCP servers or skills. Edits are allowed in the workspace alone.
OPTIONS = [
    *("--print", "--output-format", "json", "--no-session-persistence"),
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--tools", "Read,Edit,Write,Grep,Glob,Bash", "--permission-mode", "acceptEdits"),
    *("--allowedTools", "Bash(run-tests),Bash(run-tests:*)"),
]
SWITCHES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


def main():
    trial = json.load(sys.stdin)
    task, coached = trial["problem"], trial["hyperparameters"]["coach"]
    if not shutil.which("claude"):
        pause("There is no `claude` on PATH: npm install -g @anthropic-ai/claude-code")
    if not (sandbox := status()).confined:
        pause(f"The sandbox can't confine the agent's code: {sandbox.detail}")
    bootstrap.setup()
    from coach.trial_listener import listening

    session = str(uuid.uuid4())
    with tempfile.TemporaryDirectory(prefix="kibitzer-agent-") as folder, listening(speak=coached) as coach:
        workspace = prepare(Path(folder), task, trial["prompts"]["principle"], coach.settings)
        result = run_claude(workspace, session, TASK.format(task=task["task"]))
        usage = result.get("usage", {})
        tokens = sum(count for name, count in usage.items() if name.endswith("_tokens") and isinstance(count, int))
        spent = {"cost": result.get("total_cost_usd"), "tokens": tokens}
        if is_outage(result):
            pause(f"claude: {result.get('result')}", spent)
        try:
            failed = failures(workspace, task["checks"] | task["hidden_checks"])
        except SandboxError as error:
            pause(f"The sandbox failed: {error}", spent)

    flags = ["Coached, but no events reached the coach"] if coached and not coach.events else []
    flags += ["The coach could not take some events"] if coach.errors else []
    metrics = {"correctness": int(not failed), "dollars": spent["cost"], "turns": result.get("num_turns", 0)}
    # The log reaches the optimizer, so it says nothing of what the hidden checks hold.
    log = f"Checks failed: {len(failed)}. The agent ended with: {result.get('result') or result.get('subtype')}"
    print(json.dumps({"metrics": metrics, **spent, "session": session, "flags": flags, "log": log}))


def prepare(folder, task, principle, settings):
    """What the agent must not edit goes beside its workspace."""
    workspace = folder / "workspace"
    workspace.mkdir()
    for name, lines in task["files"].items():
        (workspace / Path(name).name).write_text("\n".join(lines) + "\n")
    (folder / "principle.md").write_text(principle)
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "checks.json").write_text(json.dumps(task["checks"]))
    checks = Path(__file__).resolve().with_name("checks.py")
    command = [sys.executable, "-E", checks, workspace, folder / "checks.json"]
    (folder / "run-tests").write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))}\n")
    (folder / "run-tests").chmod(0o700)
    return workspace


def run_claude(workspace, session, prompt):
    folder = workspace.parent
    foreign = ("KIBITZER_", "OPENAI_", "CLAUDECODE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    environment |= SWITCHES | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    environment.setdefault("CLAUDE_CODE_MAX_RETRIES", "3")
    command = ["claude", *OPTIONS, "--session-id", session, "--settings", folder / "settings.json"]
    command += ["--append-system-prompt-file", folder / "principle.md", *sys.argv[1:]]
    ended = subprocess.run(command, input=prompt, cwd=workspace, env=environment, capture_output=True, text=True)
    try:
        return json.loads(ended.stdout)
    except ValueError:
        sys.exit(f"claude gave no result: {ended.stderr[-500:]}")


def is_outage(result):
    """Running out of turns, of budget or of context is the agent's own failure. Any other error is the provider's."""
    # `subtype` says "success" even after an API error.
    own = result.get("subtype", "").startswith("error_max") or "too long" in str(result.get("result"))
    return result.get("is_error") and not own and result.get("stop_reason") not in ("max_tokens", "refusal")


def pause(reason, spent=None):
    print(json.dumps(spent or {}))
    print(reason, file=sys.stderr)
    sys.exit(OUTAGE)


if __name__ == "__main__":
    main()
