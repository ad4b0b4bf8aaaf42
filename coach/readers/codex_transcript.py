"""Codex's rollout files. Nothing marks a turn: it is the calls made before the next result.

Newer models make every call from a script, a piece of JavaScript that they hand to the tool `exec`. What a script did
is told by the `item_completed` lines before its output, and we count each of those as a call.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from urllib.parse import unquote

from coach.events import NO_TOKENS, Act, Call, Event, Tokens
from coach.readers.calls import read_call
from coach.readers.loose import Json, content_text, file_path, label, mapping, moment, parse, text
from coach.readers.results import with_result
from coach.readers.turns import TurnBuilder
from experiments.providers.usage import count

SCRIPT_TOOL = re.compile(r"\btools\.(\w+)\(")
SCRIPT_COMMAND = re.compile(r"""\bcmd["']? *: *("(?:[^"\\\n]|\\.)*")\s*[,}]""")
PATCH_TEXT = re.compile(r"\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)", re.DOTALL)
# A patch that fails has no item, and a script may catch the error and print it in any way.
PATCH_ERROR = re.compile(r"(?:apply_patch verification failed|patch rejected)[^\n]{0,600}")
FILE_IN_ERROR = re.compile(r"(?: in| to update) ((?:/|[A-Z]:\\)[^:\n]+):")


def is_codex_header(line: Json) -> bool:
    return line.get("type") == "session_meta" and bool(text(mapping(line.get("payload")).get("id")))


def read_codex(header: Json, lines: Iterable[Json], now: datetime) -> Iterator[Event]:
    rollout = Rollout(_context(header, now))
    # A subagent's file begins with a copy of its parent's history.
    own_start = count(header["payload"], "subagent_history_start_ordinal")
    for line in lines:
        if count(line, "ordinal") >= own_start:
            yield from rollout.take(line)
    yield from rollout.turn.flush()


def _context(header: Json, now: datetime) -> Event:
    meta = header["payload"]
    thread, began = label(meta["id"]), moment(header.get("timestamp"), now)
    context = Event("turn", "", thread, began, "codex", label(meta.get("cwd"), 500), began=began)
    source = mapping(meta.get("source")).get("subagent")
    spawn = mapping(mapping(source).get("thread_spawn"))
    parent = label(spawn.get("parent_thread_id") or (source and meta.get("parent_thread_id")))
    if parent in ("", thread):
        return replace(context, forked_from=label(meta.get("forked_from_id")))
    root = label(meta.get("session_id"))
    session = parent if root in ("", thread) else root
    return replace(
        context, session=session, agent=thread, agent_type=label(spawn.get("agent_role")), forked_from=parent
    )


class Rollout:
    def __init__(self, context: Event) -> None:
        self.turn = TurnBuilder(context)
        self.number = -1  # Counted from the latest header, so that a line has the same number in a fork's copy.
        self.scripts: dict[str, str] = {}  # Those still running, by the id of their call.
        self.done: list[Call] = []  # What they have done so far.
        self.direct: set[str] = set()  # The ids of calls made without a script, whose items tell nothing new.
        self.unfinished: list[str] = []  # Commands that outlived their script, and were counted when they began.
        self.total: object = None
        self.has_records = False
        self.next_tokens = NO_TOKENS
        self.prompted = False
        self.plan_mode = False

    def take(self, line: Json) -> Iterator[Event]:
        self.number += 1
        payload, turn = mapping(line.get("payload")), self.turn
        kind = text(payload.get("type")) or text(line.get("type"))
        item = mapping(payload.get("item")) if kind == "item_completed" else {}
        if kind == "session_meta":
            self.number = -1
        elif kind == "task_started":
            yield from turn.flush()
            self.plan_mode = payload.get("collaboration_mode_kind") == "plan"
        elif kind == "turn_context":
            turn.context = replace(
                turn.context,
                model=label(payload.get("model")),
                folder=label(payload.get("cwd"), 500) or turn.context.folder,
                planning=self.plan_mode or _is_planning(payload),
            )
        elif kind == "user_message" or item.get("type") == "UserMessage":
            self.next_tokens = NO_TOKENS
            if not self.prompted:  # Some versions write both.
                yield from turn.prompt(f"line-{self.number}", moment(line.get("timestamp"), turn.at))
            self.prompted = True
        elif item:
            self._item(item)
        elif kind == "token_usage_record":
            self.has_records = True
            self._bill(payload.get("usage"))
        elif kind == "token_count" and not self.has_records:
            info = mapping(payload.get("info"))
            if info and info.get("total_token_usage", info) != self.total:  # The latest count is often repeated.
                self.total = info.get("total_token_usage", info)
                self._bill(info.get("last_token_usage"))
        elif kind.endswith("_call"):
            yield from self._call(kind, payload, moment(line.get("timestamp"), turn.at))
        elif kind.endswith("_output"):
            self._output(label(payload.get("call_id")), payload.get("output"))

    def _call(self, kind: str, payload: Json, at: datetime) -> Iterator[Event]:
        turn, self.prompted = self.turn, False
        if any(call.outcome != "unknown" for call in turn.calls.values()):
            yield from turn.flush()
        id = label(payload.get("call_id")) or f"line-{self.number}"
        name, server = text(payload.get("name")) or kind.removesuffix("_call"), text(payload.get("namespace"))
        if server.startswith("mcp__"):
            name = f"{server.removesuffix('__')}__{name}"
        arguments = parse(text(payload.get("arguments"))) or mapping(payload.get("action"))
        call = read_call(id, name, arguments or {"input": payload.get("input")}, turn.context.folder)
        if kind == "web_search_call":  # The provider runs it within the reply, so no result follows.
            yield from turn.flush()
            call = call._replace(outcome="ok")
        if not turn.calls:
            turn.tokens, self.next_tokens, self.scripts = self.next_tokens, NO_TOKENS, {}
        if (kind, name) == ("custom_tool_call", "exec"):
            self.scripts[id] = text(payload.get("input"))
        else:
            self.direct.add(id)
        turn.add_call(call, at)

    def _item(self, item: Json) -> None:
        id, kind, folder = label(item.get("id")), item.get("type"), self.turn.context.folder
        if id in self.direct or item.get("source") == "user_shell" or not self.turn.calls:
            return
        if kind == "CommandExecution":
            command = item.get("command")
            if isinstance(command, list) and command and command[-1] in self.unfinished:
                self.unfinished.remove(command[-1])
                return
            here = unquote(text(item.get("cwd")).removeprefix("file://"))
            call = read_call(id, "exec_command", {"command": command, "workdir": here}, folder)
        elif kind == "FileChange":
            edits = tuple(Act("edit", file_path(path, folder)) for path in mapping(item.get("changes")))
            call = Call(id, "apply_patch", edits or (Act("edit"),))
        elif kind == "McpToolCall":
            tool = f"mcp__{text(item.get('server'))}__{text(item.get('tool'))}"
            call = read_call(id, tool, mapping(item.get("arguments")), folder)
        else:
            return
        failed = item.get("status") == "failed" or bool(item.get("exit_code"))
        call = call._replace(outcome="rejected" if item.get("status") == "declined" else "failed" if failed else "ok")
        if self.scripts:
            self.done.append(call)
        else:  # Its script has gone on in the background.
            self.turn.add_call(call, self.turn.at)

    def _output(self, id: str, output: object) -> None:
        turn = self.turn
        if id not in self.scripts or id not in turn.calls:
            turn.add_result(id, output)
            return
        script, done, self.done = self.scripts.pop(id), self.done, []
        printed = content_text(output)
        calls = done + self._failed_patches(script, printed, done)
        if not calls:
            failed = printed.startswith("Script failed")
            calls = [
                call._replace(outcome="failed" if failed else "ok") for call in self._written_calls(script, failed)
            ]
        for number, call in enumerate(calls, 1):
            own_id = id if number == 1 else f"{id}/{number}"
            turn.calls[own_id] = call._replace(id=own_id)

    def _failed_patches(self, script: str, printed: str, done: list[Call]) -> list[Call]:
        untold = script.count("apply_patch") - sum(call.tool == "apply_patch" for call in done)
        stopped_by = printed.partition("Script error:\n")[2] if printed.startswith("Script failed") else ""
        errors = PATCH_ERROR.findall(printed)[:untold] if untold > 0 else PATCH_ERROR.findall(stopped_by)[:1]
        folder, calls = self.turn.context.folder, []
        for error in errors:
            call = read_call("", "apply_patch", _as_patch(script), folder)
            if named := FILE_IN_ERROR.search(error):
                call = call._replace(acts=(Act("edit", file_path(named[1], folder)),))
            calls.append(with_result(call, error))
        return calls

    def _written_calls(self, script: str, failed: bool) -> list[Call]:
        """For a script without items: its commands are still running, or it used tools that leave none."""
        folder = self.turn.context.folder
        if failed:
            return [Call("", "exec", (Act("other"),))]
        code = PATCH_TEXT.sub("", script)
        commands = [text(parse(f'{{"cmd": {each}}}').get("cmd")) for each in SCRIPT_COMMAND.findall(code)]
        self.unfinished = [*self.unfinished, *commands][-20:]
        calls = [read_call("", "exec_command", {"cmd": command}, folder) for command in commands]
        others = [tool for tool in dict.fromkeys(SCRIPT_TOOL.findall(code)) if tool != "exec_command" or not calls]
        calls += [read_call("", tool, _as_patch(script), folder) for tool in others]
        return calls or [read_call("", "exec", {}, folder)]

    def _bill(self, usage: object) -> None:
        """Early versions write a reply's count before its calls, and later ones after."""
        whole = count(usage, "input_tokens")
        read = min(count(usage, "cached_input_tokens"), whole)
        written = min(count(usage, "cache_write_input_tokens"), whole - read)
        tokens = Tokens(whole - read - written, read, written, 0, count(usage, "output_tokens"))
        if self.turn.calls and not any(self.turn.tokens):
            self.turn.tokens = tokens
        elif not self.has_records:
            self.next_tokens = tokens


def _as_patch(script: str) -> Json:
    """Arguments in which the lines of any patch in the script can be found."""
    return {"input": script.replace("\\n", "\n")}


def _is_planning(context: Json) -> bool:
    mode, sandbox = mapping(context.get("collaboration_mode")), mapping(context.get("sandbox_policy"))
    return mode.get("mode") == "plan" or sandbox.get("type") == "read-only"
