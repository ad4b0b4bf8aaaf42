"""A tool call, under any client's name for the tool, as acts."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from coach.events import TOOLS, Act, Action, Call, Event, capability_of, split_name
from coach.readers.loose import Json, file_path, label, mapping, mappings, text
from coach.readers.programs import unwrap
from coach.readers.shell import patch_acts, read_shell

NAMES: dict[Action, str] = {
    "read": "Read NotebookRead file_read read_file read_text_file read_multiple_files",
    "search": "Grep Glob LS file_search file_glob file_list grep_files search_files list_dir list_directory",
    "semantic": "LSP find_symbol find_referencing_symbols get_symbols_overview",
    "edit": "Edit MultiEdit Write NotebookEdit file_edit file_edit_batch file_write edit_file write_file",
    "test": "runTests run_test",
    "idle": "TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet TaskOutput BashOutput Monitor ToolSearch"
    " tool_search update_plan write_stdin wait wait_agent ListAgents ScheduleWakeup",
    "other": "Task Agent Skill SlashCommand WebFetch WebSearch AskUserQuestion EnterPlanMode ExitPlanMode KillShell"
    " exit_plan_mode SendMessage web_search view_image spawn_agent send_message request_user_input"
    " Workflow ReportFindings TaskStop EnterWorktree ExitWorktree",
}
ACTIONS = {name: action for action, names in NAMES.items() for name in names.split()} | TOOLS
SHELLS = {"Bash", "PowerShell", "bash", "shell", "shell_command", "exec_command", "local_shell"}


def read_call(id: object, tool: object, arguments: Json, folder: str, action: Action | None = None) -> Call:
    """The call before its result is known. `action` is for a tool whose name says nothing to us."""
    id, tool = label(id), label(tool)
    name = split_name(tool)[1]
    if name in SHELLS and not action:
        line = _shell_line(arguments)
        acts, command = read_shell(line, file_path(arguments.get("workdir"), folder) or folder)
        return Call(id, tool, acts, shell=True, command=command, understood=bool(line))
    if name == "sleep" and not action:
        return Call(id, tool, (Act("idle", waits=True),))
    if name == "apply_patch" and "input" in arguments:
        return Call(id, tool, tuple(patch_acts(text(arguments["input"]), folder)))
    capability = capability_of(tool)
    understood = bool(action or capability or name in ACTIONS)
    action = action or ("test" if capability == "blq" and name == "run" else ACTIONS.get(name, "other"))
    paths = _paths(arguments, folder) if action in ("read", "search", "edit") else []
    return Call(id, tool, tuple(Act(action, path, capability) for path in paths or [""]), understood=understood)


def with_own_tests(event: Event, test_commands: Sequence[str]) -> Event:
    """Count commands that start like one of the project's own test commands as test runs."""
    if not test_commands:
        return event
    prefixes = [_normal(tuple(command.split())) for command in test_commands]

    def mark(act: Act) -> Act:
        words = _normal(act.words)
        return act._replace(action="test") if any(words[: len(p)] == p for p in prefixes) else act

    return replace(event, calls=tuple(call._replace(acts=tuple(map(mark, call.acts))) for call in event.calls))


def _normal(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.removeprefix("./") for word in unwrap(words))


def _shell_line(arguments: Json) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    return shlex.join(map(text, command)) if isinstance(command, list) else text(command)


def _paths(arguments: Json, folder: str) -> list[str]:
    found = []
    for holder in [arguments, *mappings(arguments.get("edits"))]:
        for key in ("file_path", "notebook_path", "path", "file_paths", "paths", "files"):
            if value := holder.get(key):
                found += [mapping(item).get("path", item) for item in value] if isinstance(value, list) else [value]
    return [path for path in dict.fromkeys([file_path(each, folder) for each in found]) if path]
