"""The neutral event: all that the rules know of an agent and its tools, whichever client it runs in."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

# "git" is add, commit or push; "move" renames, copies or removes files. "idle" is bookkeeping and waiting, which
# neither makes nor breaks a pattern.
Action = Literal["read", "search", "semantic", "edit", "move", "test", "git", "idle", "other"]
Ending = Literal["ok", "failed", "rejected", "cancelled", "unknown"]
Cause = Literal["", "not-found", "several-matches", "not-read", "no-file"]
# A turn is one reply of the model with the results of its calls; an intent is one call that is about to run.
Kind = Literal["prompt", "intent", "turn", "stop"]

Family = Literal["haiku", "sonnet", "opus", "other"]
FAMILIES: tuple[str, ...] = get_args(Family)


class Act(NamedTuple):
    """One thing that a call does. A shell call may do several."""

    action: Action
    path: str = ""  # the file that it reads, edits or runs
    capability: str = ""  # the special tool that did it, such as "jetsam"
    words: tuple[str, ...] = ()  # of a shell command; never stored
    waits: bool = False  # for a job, as `sleep` does

    @property
    def checks_a_job(self) -> bool:
        """Whether it looks at the end of a file, or at a log."""
        return self.words[:1] == ("tail",) or self.path.endswith((".log", ".output", "/nohup.out"))


class Call(NamedTuple):
    id: str
    tool: str
    acts: tuple[Act, ...]
    outcome: Ending = "unknown"
    cause: Cause = ""
    shell: bool = False
    command: str = ""  # programs and subcommands, without arguments
    understood: bool = True  # False for a tool of which we know nothing

    def does(self, *actions: Action) -> bool:
        for act in self.acts:  # noqa: SIM110 (the rules ask this of every call, and any() takes three times as long)
            if act.action in actions:
                return True
        return False

    @property
    def ran(self) -> bool:
        return self.outcome in ("ok", "failed")

    @property
    def failed_edit(self) -> bool:
        """A shell line's exit status speaks of its edit only when it does nothing else."""
        return self.outcome == "failed" and {act.action for act in self.acts} - {"idle"} == {"edit"}

    def stored(self) -> dict[str, Any]:
        """All that is kept of a call."""
        return {
            "id": self.id,
            "tool": self.tool,
            "actions": list(dict.fromkeys(act.action for act in self.acts if act.action != "idle")),
            "path": self.path,
            "command": self.command,
            "outcome": self.outcome,
            "cause": self.cause,
        }

    @property
    def path(self) -> str:
        """The file that may be stored and shown. A shell command's is an argument, so it is neither."""
        return "" if self.shell else next((act.path for act in self.acts if act.path), "")


class Tokens(NamedTuple):
    """What one reply used, by the rate that it is billed at. No token is in two of these."""

    uncached: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0


NO_TOKENS = Tokens()


@dataclass
class Event:
    kind: Kind
    id: str
    session: str
    at: datetime
    client: str
    folder: str = ""
    agent: str = ""  # a subagent's id
    agent_type: str = ""
    model: str = ""
    planning: bool = False
    calls: tuple[Call, ...] = ()
    parallel: bool = False  # the client lets a model make several calls in one turn
    # Only a transcript tells these.
    tokens: Tokens = NO_TOKENS
    forked_from: str = ""  # the session whose history this one began with
    began: datetime | None = None  # the time of the agent's first line
    # What follows from the calls. Every rule asks, so it is worked out once.
    work: list[Call] = field(init=False)  # those that ran and were more than bookkeeping
    done: set[Action] = field(init=False)  # the actions of those that ran

    def __post_init__(self) -> None:
        self.work, self.done = [], set()
        for call in self.calls:
            if call.ran:
                actions = {act.action for act in call.acts}
                self.done |= actions
                if actions - {"idle"}:
                    self.work.append(call)

    def did(self, *actions: Action) -> bool:
        return not self.done.isdisjoint(actions)

    def acts(self, *actions: Action) -> list[tuple[Call, Act]]:
        if self.done.isdisjoint(actions):
            return []
        return [(call, act) for call in self.calls if call.ran for act in call.acts if act.action in actions]


@lru_cache(maxsize=64)
def family_of(model: str) -> str:
    return next((family for family in FAMILIES if family in model.lower()), "other")


# Capabilities: the special tools that a suggestion may name, if the agent has them.
SEMANTIC = ("find_definitions", "code_structure", "find_callers", "find_imports")
TOOLS: dict[str, Action] = {
    **dict.fromkeys(SEMANTIC, "semantic"),
    "file_read_batch": "read",
    "run_tests": "test",
}
# These come as a program or as an MCP server.
PROGRAMS = ("jetsam", "blq")
CAPABILITIES = (*TOOLS, *PROGRAMS)


def split_name(tool: str) -> tuple[str, str]:
    """The MCP server, if any, and the tool's own name."""
    server, _, name = tool.removeprefix("mcp__").rpartition("__") if tool.startswith("mcp__") else ("", "", tool)
    return server, name


@lru_cache(maxsize=256)
def capability_of(tool: str) -> str:
    server, name = split_name(tool)
    if name in CAPABILITIES:
        return name
    return next((program for program in PROGRAMS if program in server.replace("-", "_").split("_")), "")
