"""Importing transcripts: reading them into the log, and what the user is told of them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from django.db import connection, transaction
from django.db.models import F

from coach.events import Event
from coach.models import Project, Session, Source
from coach.ratchet.recommend import reconsider, recount
from coach.readers.batches import EVERYWHERE, File, FileEnd, Part, in_batches, parts_of, parts_of_files, read_ahead
from coach.replay import Gains, SessionReplay
from coach.rules import RULES
from experiments.digest import digest
from experiments.errors import InputError

NAMED_TOOLS = 3
NAMED_FILES = 5
BYTES_WORTH_A_PROCESS = 5_000_000


@dataclass
class Import:
    gains: Gains = field(default_factory=Gains)
    unreadable_lines: int = 0
    files: int = 0
    left_out: int = 0  # Transcripts of sessions in folders that were not wanted.
    skipped: list[dict[str, str]] = field(default_factory=list)
    calls_read: Counter[str] = field(default_factory=Counter)  # by client
    unknown_tools: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def read(self, name: str, file: IO[bytes]) -> None:
        self._store(in_batches(parts_of(name, file)))

    def read_paths(self, paths: Iterable[Path], within: tuple[str, ...] = EVERYWHERE, again: bool = True) -> set[int]:
        """Transcripts, or folders of them; unless `again`, only those that have changed. Gives their projects' ids."""
        before = Source.objects.projects_by_stamp()
        listed = {path: _transcripts_at(path) for path in paths}
        files = [file for files in listed.values() for file in files]
        due = [file for file in files if again or file.stamp not in before]
        batches = in_batches(parts_of_files(due, within))
        read = self._store(read_ahead(batches) if sum(file.size for file in due) > BYTES_WORTH_A_PROCESS else batches)
        sources = before | read
        for path, inside in listed.items():
            if path.is_dir() and within == EVERYWHERE and any(sources.get(file.stamp) for file in inside):
                read[folder_stamp(path)] = set()
        Source.objects.add({stamp: projects for stamp, projects in read.items() if stamp and stamp not in before})
        return {project for file in files for project in sources.get(file.stamp, ())}

    def finish(self) -> dict[str, Any]:
        """The counts are of what was new."""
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

    def _store(self, batches: Iterable[list[Part]]) -> dict[str, set[int]]:
        """Gives the ids of each file's projects, by its stamp."""
        sources, projects = {}, set[int]()
        replays: defaultdict[tuple[str, str], SessionReplay] = defaultdict(lambda: SessionReplay(self.gains))
        for batch in batches:
            # PostgreSQL locks rows, and a transaction that held several sessions could deadlock with their hooks.
            with transaction.atomic() if connection.vendor == "sqlite" else nullcontext():
                for part in batch:
                    if isinstance(part, FileEnd):
                        self._count_file(part)
                        sources[part.stamp], projects = projects, set()
                        replays.clear()
                        continue
                    self._count_calls(part)
                    by_agent = defaultdict(list)
                    for event in part:
                        by_agent[event.session, event.agent].append(event)
                    projects.update(replays[agent].store(own).project_id for agent, own in by_agent.items())
        return sources

    def _count_file(self, end: FileEnd) -> None:
        if end.error:
            self.skipped.append({"name": end.name, "reason": end.error})
        elif end.is_wanted:
            self.files += 1
            self.unreadable_lines += end.unreadable_lines
        else:
            self.left_out += 1

    def _count_calls(self, events: list[Event]) -> None:
        client, calls = events[0].client, [call for event in events for call in event.calls]
        self.calls_read[client] += len(calls)
        self.unknown_tools[client].update(call.tool for call in calls if not call.understood)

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


def _transcripts_at(path: Path) -> list[File]:
    paths = filter(Path.is_file, sorted(path.rglob("*.jsonl"), key=str)) if path.is_dir() else [path]
    return list(map(File.at, paths))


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


def describe_skipped(counts: dict[str, Any]) -> Iterator[str]:
    """The clients' folders hold many files that are no transcripts, which must not bury the rest."""
    skipped = counts["skipped"]
    yield from (f"Skipped {item['name']}: {item['reason']}." for item in skipped[:NAMED_FILES])
    if len(skipped) > NAMED_FILES:
        yield f"Other files skipped: {len(skipped) - NAMED_FILES:,}."
