"""A transcript of either client, streamed."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import IO

from coach.events import Event
from coach.readers.claude_transcript import is_claude_line, read_claude
from coach.readers.codex_transcript import is_codex_header, read_codex
from coach.readers.loose import Json, parse
from experiments.errors import InputError

LONGEST_LINE_MB = 64


class Transcript:
    def __init__(self, file: IO[bytes], now: datetime) -> None:
        self.file, self.now = file, now
        self.unreadable_lines = 0

    def events(self) -> Iterator[Event]:
        lines = self._lines()
        for line in lines:
            if is_codex_header(line):
                return read_codex(line, lines, self.now)
            if is_claude_line(line):
                return read_claude(chain([line], lines), self.now)
        raise InputError("no Claude Code or Codex session in it (expected JSON Lines in UTF-8)")

    def _lines(self) -> Iterator[Json]:
        limit = LONGEST_LINE_MB * 2**20
        while raw := self.file.readline(limit):
            if len(raw) == limit:
                raise InputError(f"a line is longer than {LONGEST_LINE_MB} MB")
            if line := parse(raw):
                yield line
            elif raw.strip():
                self.unreadable_lines += 1
