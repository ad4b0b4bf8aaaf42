"""Replaying past sessions through the rules. What is already stored is left alone, so it is safe to repeat."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from django.db import transaction
from django.utils import timezone

from coach.coaching import Coaching, open_session
from coach.events import Event
from coach.models import Project
from coach.models.hot_queries import add_turns
from coach.ratchet.recommend import News, reconsider
from coach.readers.calls import with_own_tests
from coach.readers.loose import Json, label
from coach.readers.transcript import Transcript
from coach.rules import RULES
from experiments.errors import InputError

# Events per transaction: few enough that a live agent's hook hardly waits for the database.
CHUNK = 200


@dataclass
class Import:
    """The counts are of what was new."""

    agents: set[tuple[str, str]] = field(default_factory=set)
    tool_calls: int = 0
    known_calls: int = 0
    failed_edits: int = 0
    unreadable_lines: int = 0
    files: int = 0
    suggestions: Counter[str] = field(default_factory=Counter)
    skipped: list[dict[str, str]] = field(default_factory=list)
    news: defaultdict[int, set[News]] = field(default_factory=lambda: defaultdict(set))

    def read(self, name: str, file: IO[bytes]) -> None:
        transcript = Transcript(file, timezone.now())
        try:
            events = transcript.events()
            while chunk := list(islice(events, CHUNK)):
                self._store(chunk)
        except InputError as error:
            self.skip(name, str(error))
        else:
            self.files += 1
            self.unreadable_lines += transcript.unreadable_lines

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append({"name": name, "reason": reason})

    def finish(self) -> dict[str, Any]:
        for project in Project.objects.filter(pk__in=self.news):
            reconsider(project, self.news[project.pk])
        if not self.files:
            causes = "; ".join(f"{item['name']}: {item['reason']}" for item in self.skipped[:3])
            raise InputError(f"Found no transcript to import. {causes or 'There is no .jsonl file there'}.")
        return {
            "sessions": len({session for session, _ in self.agents}),
            "subagents": sum(bool(agent) for _, agent in self.agents),
            "tool_calls": self.tool_calls,
            "failed_edits": self.failed_edits,
            "suggestions": {name: self.suggestions[name] for name in RULES},
            "known_calls": self.known_calls,
            "unreadable_lines": self.unreadable_lines,
            "skipped": self.skipped,
        }

    def _store(self, chunk: list[Event]) -> None:
        by_agent = defaultdict(list)
        for event in chunk:
            by_agent[event.session, event.agent].append(event)
        for events in by_agent.values():
            self._store_agent(events)

    @transaction.atomic
    def _store_agent(self, events: list[Event]) -> None:
        session = open_session(events[0])
        coaching = Coaching(session, lambda rule: ("observed", "past"))
        calls_before, failures_before = session.call_count, session.failed_edits
        turns = dict(session.turns.filter(key__in=[event.id for event in events]).values_list("key", "calls"))
        stored_before = set(turns)
        new_turns, test_commands = [], session.project.test_commands
        for event in events:
            # A live session was watched as it happened, and its prompts are stored under other ids.
            if event.kind == "prompt" and (session.live or event.id in turns):
                continue
            if event.id not in turns:
                turns[event.id] = []
                new_turns.append((event.id, event.at, turns[event.id]))
            has_grown = self._merge(coaching, turns[event.id], with_own_tests(event, test_commands))
            if has_grown and event.id in stored_before:
                session.turns.filter(key=event.id).update(calls=turns[event.id])
        add_turns(session, new_turns)
        coaching.save()
        self.tool_calls += session.call_count - calls_before
        self.failed_edits += session.failed_edits - failures_before
        self.suggestions += coaching.fired
        self.news[session.project_id] |= coaching.news

    def _merge(self, coaching: Coaching, calls: list[Json], event: Event) -> bool:
        """Add to a turn's stored calls what they lack, if anything: its file may have been cut off in the turn."""
        stored = {call["id"]: call for call in calls}
        known = sum(call.id in stored for call in event.calls)
        fresh = tuple(
            call
            for call in event.calls
            if call.id not in stored or stored[call.id]["outcome"] == "unknown" != call.outcome
        )
        self.known_calls += known
        if event.calls and not fresh:
            return False
        self.agents.add((event.session, event.agent))
        calls[:] = (stored | {call.id: call.stored() for call in fresh}).values()
        coaching.count(event, len(event.calls) - known, fresh)
        if not coaching.session.live:
            continued = any(call["outcome"] in ("ok", "failed") and call["actions"] for call in stored.values())
            coaching.watch(replace(event, calls=fresh, continued=continued) if known else event)
        return True


def import_paths(paths: Iterable[Path]) -> dict[str, Any]:
    result = Import()
    for path in _files(paths):
        try:
            with path.open("rb") as file:
                result.read(label(str(path), 500), file)
        except OSError as error:
            result.skip(label(str(path), 500), error.strerror or "it can't be read")
    return result.finish()


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from filter(Path.is_file, sorted(path.rglob("*.jsonl"), key=str)) if path.is_dir() else [path]


def describe(counts: dict[str, Any]) -> str:
    shown = {
        "Sessions": counts["sessions"],
        "Tool calls": counts["tool_calls"],
        "Failed edits": counts["failed_edits"],
        "Suggestions": sum(counts["suggestions"].values()),
    }
    asides = {"Calls stored before": counts["known_calls"], "Lines cut off or unreadable": counts["unreadable_lines"]}
    shown |= {name: count for name, count in asides.items() if count}
    return " ".join(f"{name}: {count:,}." for name, count in shown.items())
