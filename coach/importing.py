"""Importing transcripts: reading them into the log, and what the user is told of them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from coach.events import Event
from coach.models import Project, Session, Source
from coach.ratchet.recommend import reconsider, recount
from coach.readers.loose import file_path, label
from coach.readers.transcript import Transcript
from coach.replay import Gains, Replay
from coach.rules import RULES
from experiments.digest import digest
from experiments.errors import InputError

# Events per transaction: few enough that a live agent's hook hardly waits for the database.
CHUNK = 1000
NAMED_TOOLS = 3
EVERYWHERE = ("",)


@dataclass
class Import:
    gains: Gains = field(default_factory=Gains)
    unreadable_lines: int = 0
    files: int = 0
    left_out: int = 0  # Transcripts of sessions in folders that were not wanted.
    skipped: list[dict[str, str]] = field(default_factory=list)
    calls_read: Counter[str] = field(default_factory=Counter)  # by client
    unknown_tools: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Events that wait for the next transaction, each with the set that gets the id of their project.
    unstored: list[tuple[Replay, list[Event], set[int]]] = field(default_factory=list)

    def read_paths(self, paths: Iterable[Path], within: tuple[str, ...] = EVERYWHERE, again: bool = True) -> set[int]:
        """Gives the ids of their projects.

        It wants only sessions that worked `within` these folders. Unless `again`, it passes over unchanged files.
        """
        before = Source.objects.projects_by_stamp()
        found: set[int] = set()
        for path in paths:
            sources: dict[str, set[int]] = {}
            for each in filter(Path.is_file, sorted(path.rglob("*.jsonl"), key=str)) if path.is_dir() else [path]:
                name = label(str(each), 500)
                try:
                    if (stamp := _file_stamp(each)) in before and not again:
                        sources[stamp] = before[stamp]
                        continue
                    with each.open("rb") as file:
                        if (projects := self.read(name, file, within)) is not None:
                            sources[stamp] = projects
                except OSError as error:
                    self.skip(name, error.strerror or "it can't be read")
            self._store()
            found.update(*sources.values())
            if path.is_dir() and within == EVERYWHERE and any(sources.values()):
                sources[folder_stamp(path)] = set()
            Source.objects.add({stamp: projects for stamp, projects in sources.items() if stamp not in before})
        return found

    def read(self, name: str, file: IO[bytes], within: tuple[str, ...] = EVERYWHERE) -> set[int] | None:
        """Gives a set that will hold the ids of its projects once it is stored; None if it is not wanted."""
        transcript, projects = Transcript(file, timezone.now()), set[int]()
        try:
            events = transcript.events()
            if first := next(events, None):
                if not f"{file_path(first.folder, '')}/".startswith(within):
                    self.left_out += 1
                    return None
                self._replay(chain([first], events), first.client, projects)
        except InputError as error:
            self.skip(name, str(error))
        else:
            self.files += 1
            self.unreadable_lines += transcript.unreadable_lines
        return projects

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append({"name": name, "reason": reason})

    def finish(self) -> dict[str, Any]:
        """The counts are of what was new."""
        self._store()
        gains = self.gains
        for project in Project.objects.filter(pk__in=gains.news):
            recount(project)
            reconsider(project, gains.news[project.pk])
        if not self.files:
            causes = "; ".join(f"{item['name']}: {item['reason']}" for item in self.skipped[:3])
            raise InputError(f"Found no transcript to import. {causes or 'There is no .jsonl file there'}.")
        forks = Session.objects.filter(project__in=gains.news).exclude(origin=F("key"))
        origins = dict(forks.values_list("key", "origin"))
        return {
            "sessions": len({origins.get(key, key) for key, _ in gains.agents}),
            "subagents": sum(bool(agent) for _, agent in gains.agents),
            "tool_calls": max(gains.calls, 0),
            "failed_edits": max(gains.failed_edits, 0),
            "suggestions": {name: max(gains.firings[name], 0) for name in RULES},
            "would_speak": {name: max(gains.would_speak[name], 0) for name in RULES},
            "known_calls": gains.known_calls,
            "unknown_calls": sum(tools.total() for tools in self.unknown_tools.values()),
            "unreadable_lines": self.unreadable_lines,
            "skipped": self.skipped,
            "warnings": list(self._warnings()),
            "projects": sorted(gains.news),
        }

    def _replay(self, events: Iterator[Event], client: str, projects: set[int]) -> None:
        replays: defaultdict[tuple[str, str], Replay] = defaultdict(lambda: Replay(self.gains))
        while chunk := list(islice(events, CHUNK)):
            by_agent = defaultdict(list)
            for event in chunk:
                by_agent[event.session, event.agent].append(event)
            for agent, own in by_agent.items():
                self.unstored.append((replays[agent], own, projects))
                # PostgreSQL locks rows, and a transaction that held several sessions could deadlock with their hooks.
                if connection.vendor != "sqlite" or sum(len(held) for _, held, _ in self.unstored) >= CHUNK:
                    self._store()
            calls = [call for event in chunk for call in event.calls]
            self.calls_read[client] += len(calls)
            self.unknown_tools[client].update(call.tool for call in calls if not call.understood)

    def _store(self) -> None:
        with transaction.atomic():
            for replay, events, projects in self.unstored:
                projects.add(replay.store(events).project_id)
        self.unstored = []

    def _warnings(self) -> Iterator[str]:
        for client, tools in self.unknown_tools.items():
            if 2 * tools.total() > self.calls_read[client]:
                names = ", ".join(name or "(no name)" for name, _ in tools.most_common(NAMED_TOOLS))
                yield (
                    f"Most calls from {client} were not understood ({tools.total():,} of {self.calls_read[client]:,}, "
                    f"chiefly {names}), so the rules will have missed patterns in them."
                )


def import_paths(paths: Iterable[Path]) -> dict[str, Any]:
    result = Import()
    result.read_paths(paths)
    return result.finish()


def folder_stamp(folder: Path) -> str:
    return digest(os.path.realpath(folder))


def _file_stamp(file: Path) -> str:
    status = file.stat()
    return digest([str(file.absolute()), status.st_size, status.st_mtime_ns])


def describe(counts: dict[str, Any]) -> str:
    shown = {
        "Sessions": counts["sessions"],
        "Tool calls": counts["tool_calls"],
        "Failed edits": counts["failed_edits"],
        "Patterns found": sum(counts["suggestions"].values()),
        "Times the coach would have spoken": sum(counts["would_speak"].values()),
    }
    asides = {"Calls stored before": counts["known_calls"], "Lines cut off or unreadable": counts["unreadable_lines"]}
    shown |= {name: count for name, count in asides.items() if count}
    return " ".join(f"{name}: {count:,}." for name, count in shown.items())
