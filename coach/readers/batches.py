"""Many transcripts as one stream of batches, which a second process can read while the first stores them."""

import multiprocessing
import signal
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO

from coach.events import Event
from coach.readers.loose import file_path, label
from coach.readers.transcript import Transcript
from experiments.digest import digest
from experiments.errors import InputError

# Events in a batch, which is one transaction: few enough that a live agent's hook hardly waits for the database.
BATCH = 1000
EVERYWHERE = ("",)


@dataclass
class File:
    path: Path
    size: int = 0
    stamp: str = ""  # Changes when the file does.

    @classmethod
    def at(cls, path: Path) -> "File":
        with suppress(OSError):  # Reading it will say what is wrong.
            status = path.stat()
            return cls(path, status.st_size, digest([str(path.absolute()), status.st_size, status.st_mtime_ns]))
        return cls(path)


@dataclass
class FileEnd:
    name: str
    stamp: str = ""  # Blank if the file should be tried again next time.
    error: str = ""
    is_wanted: bool = True
    unreadable_lines: int = 0


# Some events of one file, or what follows its last.
Part = list[Event] | FileEnd


def parts_of(name: str, file: IO[bytes], stamp: str = "", within: tuple[str, ...] = EVERYWHERE) -> Iterator[Part]:
    """Only a session that worked `within` these folders is wanted."""
    transcript = Transcript(file, datetime.now(UTC))
    try:
        events = transcript.events()
        first = list(islice(events, 1))
        if first and not f"{file_path(first[0].folder, '')}/".startswith(within):
            yield FileEnd(name, is_wanted=False)
            return
        events = chain(first, events)
        while part := list(islice(events, BATCH)):
            yield part
    except InputError as error:
        yield FileEnd(name, stamp, str(error))
    else:
        yield FileEnd(name, stamp, unreadable_lines=transcript.unreadable_lines)


def parts_of_files(files: list[File], within: tuple[str, ...]) -> Iterator[Part]:
    for file in files:
        name = label(str(file.path), 500)
        try:
            with file.path.open("rb") as lines:
                yield from parts_of(name, lines, file.stamp, within)
        except OSError as error:
            yield FileEnd(name, error=error.strerror or "it can't be read")


def in_batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch, size = [], 0
    for part in parts:
        batch.append(part)
        size += len(part) if isinstance(part, list) else 1
        if size >= BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def read_ahead(batches: Iterator[list[Part]]) -> Iterator[list[Part]]:
    """The same batches, from a process that prepares the next one meanwhile."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        receiver.close()
        with suppress(BrokenPipeError):  # The importer has stopped.
            for batch in chain(batches, [[]]):
                sender.send(batch)

    reader = multiprocessing.get_context("fork").Process(target=send, daemon=True)
    reader.start()
    sender.close()
    with receiver:
        yield from iter(receiver.recv, [])  # If the reader dies, this fails rather than end early.
    reader.join()
