"""Reads, searches, edits and tests that are done through the shell."""

import re
from collections.abc import Iterator
from itertools import pairwise

from coach.events import Act, Action
from coach.readers.loose import file_path
from coach.readers.programs import (
    SHELLS,
    SUBCOMMANDS,
    TEST_PROGRAMS,
    Words,
    inline_code,
    is_test_run,
    program,
    subcommand,
    unwrap,
)
from coach.readers.shell_syntax import Redirect, commands

READERS = {"cat", "head", "tail", "nl", "less", "more", "bat", "sed", "awk"}
VALUED_OPTIONS = {"head": ("-c",), "tail": ("-c",), "sed": ("-e", "-f"), "awk": ("-F", "-v", "-f"), "perl": ("-e",)}
SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag", "ack", "find", "fd", "ls", "tree"}
WRITERS = {"cat", "echo", "printf", "sed", "awk"}
IDLE = {"cd", "pushd", "popd", "pwd", "source", ".", "export", "set", "echo", "printf", "true", ":", "cat"}
GIT: dict[str, Action] = {"add": "git", "commit": "git", "push": "git", "grep": "search", "ls-files": "search"}
GIT |= {"mv": "move", "rm": "move"}
MOVERS = {"mv", "cp", "rm", "rename"}
GREPS = {"grep", "egrep", "fgrep", "rg"}
KNOWN_PROGRAMS = {*TEST_PROGRAMS, *SUBCOMMANDS, *READERS, *SEARCHERS}
SCRATCH = ("/dev/", "/tmp/", "/var/tmp/", "/private/tmp/")
PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
# An inline script that writes a file, which is how some models prefer to edit.
SCRIPT_WRITES = re.compile(r"""\.write_text\(|writeFileSync\(|open\([^()\n]{1,200}, *['"][wa]['"]""")
SCRIPT_FILE = re.compile(r"""(?:Path|open|FileSync)\(['"]([^'"\n]{1,200})['"]""")
PLAIN_NAME = re.compile(r"[A-Za-z][\w.+-]{0,30}")
PLAIN_SUBCOMMAND = re.compile(r"[a-z][a-z-]{0,19}")


def read_shell(line: str, folder: str) -> tuple[tuple[Act, ...], str]:
    """What the line does, and the programs and subcommands that it runs."""
    acts = tuple(_acts(line, folder, depth=0)) or (Act("idle"),)
    if any(act.waits for act in acts):  # What it reads then is a job's progress.
        acts = tuple(act._replace(action="idle") if act.action in ("read", "search") else act for act in acts)
    named = [act for act in acts if act.action != "idle"] or acts
    names = dict.fromkeys(filter(None, (_summary(act.words) for act in named)))
    return acts, ", ".join(list(names)[:4])


def patch_acts(patch: str, folder: str) -> list[Act]:
    return [Act("edit", file_path(path.strip(), folder)) for path in PATCHED_FILE.findall(patch)] or [Act("edit")]


def _acts(line: str, folder: str, depth: int) -> Iterator[Act]:
    here = folder
    typed: Words = ()
    for command in commands(line):
        if isinstance(command, Redirect):
            if program(typed) in WRITERS:
                yield from _edits([command.target], here, folder, typed)
            continue
        typed = command.words
        words = unwrap(typed)
        name = program(words)
        if name in SHELLS and depth < 2 and (code := inline_code(words)):
            yield from _acts(code, here, depth + 1)
        elif name == "apply_patch":
            yield from (Act("edit", act.path, words=typed) for act in patch_acts(line, here))
        elif name.startswith(("python", "node")) and SCRIPT_WRITES.search(line):
            yield from _edits(SCRIPT_FILE.findall(line)[-1:] or [""], here, folder, typed)
        elif name == "tee":
            yield from _edits([path for path in _files(words) if not path.endswith(".log")], here, folder, typed)
        elif name in ("sed", "perl") and any(re.match(r"-[nErp0]*i|--in-place", word) for word in words):
            yield from _edits(_files(words)[-1:] or [""], here, folder, typed)
        elif name in ("sleep", "wait", "Start-Sleep") or (
            name == "tail" and {"-f", "-F", "--follow"}.intersection(words)
        ):
            yield Act("idle", words=typed, waits=True)
        elif name in MOVERS and any(_edits(_files(words)[-1:] or [""], here, folder, typed)):
            yield Act("move", words=typed)
        elif name in GREPS and not command.piped and len(files := _files(words)) > 1:
            yield Act("search", file_path(files[-1], here), words=typed)
        elif name in READERS and not command.piped and (files := _files(words)):
            yield from (Act("read", file_path(path, here), words=typed) for path in files)
        elif not (command.piped and name in READERS | SEARCHERS | {"wc", "sort", "uniq", "cut"}):
            action = _action(words)
            script = file_path(words[0], here) if action == "other" and "/" in words[0] else ""
            yield Act(action, script, name if name in ("jetsam", "blq") else "", typed)
        if name == "cd" and len(words) > 1:
            here = file_path(words[-1], here)


def _action(words: Words) -> Action:
    name, task = program(words), subcommand(words)
    if is_test_run(words):
        return "test"
    if name == "patch" or (name, task) == ("git", "apply"):
        return "edit"
    if name == "git" and not {"--help", "-h", "--dry-run"}.intersection(words):
        return GIT.get(task, "other")
    if name in SEARCHERS:
        return "move" if name == "find" and {"-delete", *MOVERS}.intersection(words) else "search"
    return "idle" if name in IDLE else "other"


def _edits(paths: list[str], here: str, folder: str, words: Words) -> Iterator[Act]:
    for path in (file_path(path, here) for path in paths):
        if not path.startswith(SCRATCH) or (folder and path.startswith(f"{folder}/")):
            yield Act("edit", path, words=words)


def _files(words: Words) -> list[str]:
    valued = VALUED_OPTIONS.get(program(words), ())
    files = [
        word
        for before, word in pairwise(words)
        if word and not word.startswith(("-", "+")) and not word.isdigit() and before not in valued
    ]
    # Their first operand is a script, unless an option gave one.
    has_script = program(words) in ("sed", "awk", "perl") and not {"-e", "-f"}.intersection(words)
    return files[1:] if has_script else files


def _summary(typed: Words) -> str:
    words = unwrap(typed)
    if program(words) not in KNOWN_PROGRAMS:
        words = typed  # What a wrapper or an interpreter starts is its argument.
    name, task = program(words), subcommand(words)
    if not PLAIN_NAME.fullmatch(name):
        return ""
    return f"{name} {task}" if PLAIN_SUBCOMMAND.fullmatch(task) else name
