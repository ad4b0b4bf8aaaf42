"""Importing transcripts: which files are read, and what the user is told of them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from coach.events import Event
from coach.models import Project, Session, Turn
from coach.ratchet.recommend import reconsider, recount
from coach.readers.loose import file_path, label
from coach.readers.transcript import Transcript
from coach.replay import Gains, Rerun
from coach.rules import RULES
from experiments.errors import InputError

# Events per transaction: few enough that a live agent's hook hardly waits for the database.
CHUNK = 400
NAMED_TOOLS = 3


@dataclass
class Import:
    within: tuple[str, ...] = ("",)  # Only the sessions in these folders are wanted.
    gains: Gains = field(default_factory=Gains)
    unreadable_lines: int = 0
    files: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    calls_read: Counter[str] = field(default_factory=Counter)  # by client
    unknown_tools: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def read(self, name: str, file: IO[bytes]) -> None:
        transcript = Transcript(file, timezone.now())
        try:
            self._replay(transcript.events())
        except InputError as error:
            self.skip(name, str(error))
        else:
            self.files += 1
            self.unreadable_lines += transcript.unreadable_lines

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append({"name": name, "reason": reason})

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

    def _replay(self, events: Iterator[Event]) -> None:
        first = next(events, None)
        if not first or not f"{file_path(first.folder, '')}/".startswith(self.within):
            return
        events = chain([first], events)
        replays: defaultdict[tuple[str, str], Rerun] = defaultdict(lambda: Rerun(self.gains))
        while chunk := list(islice(events, CHUNK)):
            by_agent = defaultdict(list)
            for event in chunk:
                by_agent[event.session, event.agent].append(event)
            for agent, own in by_agent.items():
                replays[agent].store(own)
            calls = [call for event in chunk for call in event.calls]
            self.calls_read[first.client] += len(calls)
            self.unknown_tools[first.client].update(call.tool for call in calls if not call.understood)

    def _warnings(self) -> Iterator[str]:
        for client, tools in self.unknown_tools.items():
            if 2 * tools.total() > self.calls_read[client]:
                names = ", ".join(name or "(no name)" for name, _ in tools.most_common(NAMED_TOOLS))
                yield (
                    f"Most calls from {client} were not understood ({tools.total():,} of {self.calls_read[client]:,}, "
                    f"chiefly {names}), so the rules will have missed patterns in them."
                )


def clients_folders() -> list[Path]:
    """Where Claude Code and Codex keep their transcripts on this machine."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return [folder for folder in (claude / "projects", codex / "sessions") if folder.is_dir()]


def import_paths(paths: Iterable[Path], within: tuple[str, ...] = ("",)) -> dict[str, Any]:
    result = Import(within)
    for path in _files(paths):
        try:
            with path.open("rb") as file:
                result.read(label(str(path), 500), file)
        except OSError as error:
            result.skip(label(str(path), 500), error.strerror or "it can't be read")
    return result.finish()


def projects_to_report(folder: Path | None) -> tuple[list[Project], dict[str, Any] | None]:
    """The projects in a folder, or all; and the counts of an import, if none of their transcripts had been read."""
    within = f"{file_path(str(folder), '').rstrip('/')}/" if folder else ""
    projects = Project.objects.filter(Exists(Session.objects.filter(project=OuterRef("pk"))), kind=Project.Kind.REAL)
    known = [project for project in projects if f"{project.folder}/".startswith(within)]
    if Turn.objects.filter(session__project__in=known, tokens__isnull=False).exists():
        return known, None
    # The log may be a team's, so one that has projects already is given no others unasked.
    sources = [(clients_folders(), tuple(f"{project.folder}/" for project in known) or (within,))]
    if folder and not known:
        sources.append(([folder], ("",)))
    for paths, wanted in sources:
        with suppress(InputError):
            if (counts := import_paths(paths, wanted))["projects"]:
                return list({*known, *projects.filter(pk__in=counts["projects"])}), counts
    if folder and not known:
        raise InputError(f"Found no session in {folder}. Name its transcripts with `kibitzer coach import PATH`.")
    return known, None


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from filter(Path.is_file, sorted(path.rglob("*.jsonl"), key=str)) if path.is_dir() else [path]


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
