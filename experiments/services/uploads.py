"""An uploaded file, held for a day. A browser forgets the file when its form comes back with a preview or an error."""

import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from experiments.errors import InputError
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemFile

HELD_SECONDS = 24 * 3600
KEY = re.compile(r"([0-9a-f]{32}) (.+)")


@dataclass(frozen=True)
class Held:
    secret: str
    name: str

    @classmethod
    def of(cls, upload: UploadedFile) -> "Held":
        _folder().mkdir(mode=0o700, exist_ok=True)
        for path in _folder().iterdir():
            with suppress(FileNotFoundError):  # Another request got there first.
                if path.stat().st_mtime < time.time() - HELD_SECONDS:
                    path.unlink()
        held = cls(secrets.token_hex(16), upload.name or "")
        with held.path.open("wb") as copy:
            copy.writelines(upload.chunks())
        return held

    @classmethod
    def named(cls, key: str) -> "Held | None":
        return cls(match[1], match[2]) if (match := KEY.fullmatch(key)) else None

    @property
    def key(self) -> str:
        return f"{self.secret} {self.name}"

    @property
    def path(self) -> Path:
        return _folder() / self.secret

    def read(self, keep_examples: bool = False, columns: Columns | None = None) -> ProblemFile:
        from experiments.problems.files import read_problems
        from experiments.sandbox import SandboxError

        if not self.path.exists():
            raise InputError(f"{self.name} is no longer held here. Choose the file again.")
        try:
            return read_problems(self.path, name=self.name, keep_examples=keep_examples, columns=columns)
        except SandboxError as error:
            raise InputError(f"The references can't be run here: {error}") from error

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(settings.KIBITZER_HOME) / "uploads"
