"""`.claude/settings.local.json`, which holds a token once the coach is installed and must stay out of git."""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from coach.readers.loose import Json
from experiments.errors import InputError

MARK = "# Kibitzer's coach keeps a token in this file:\n"


class SettingsFile:
    def __init__(self, folder: Path) -> None:
        self.path = (folder / ".claude" / "settings.local.json").resolve()
        self.ignore_file = self.path.with_name(".gitignore")
        self.ignore_lines = f"\n{MARK}/{self.path.name}\n".encode()
        # An ignore file of our own making hides itself too, so that `git status` shows nothing new.
        self.own_ignore_file = b"/.gitignore\n" + self.ignore_lines

    def read(self) -> Json:
        try:
            settings = json.loads(self.path.read_bytes().strip() or "{}") if self.path.exists() else {}
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.path} is not valid JSON ({error}). Nothing was changed.") from None
        if not isinstance(settings, dict):
            raise InputError(f"{self.path} must hold a JSON object. Nothing was changed.")
        return settings

    def write(self, settings: Json) -> None:
        """All at once, and readable by its owner alone."""
        content = json.dumps(settings, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            draft = Path(scratch, self.path.name)
            draft.touch(0o600)
            draft.write_bytes(content)
            draft.replace(self.path)

    def keep_out_of_git(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        tracked = ["git", "ls-files", "--error-unmatch", "--", self.path.name]
        if shutil.which("git") and not subprocess.run(tracked, cwd=self.path.parent, capture_output=True).returncode:
            raise InputError(
                f"git tracks {self.path}, so that the coach's token would be committed. "
                "Untrack it with `git rm --cached`, then install again."
            )
        if not self.ignore_file.exists():
            self.ignore_file.write_bytes(self.own_ignore_file)
        elif self.ignore_lines not in (present := self.ignore_file.read_bytes()):
            self.ignore_file.write_bytes(present + self.ignore_lines)

    def restore(self, settings: Json) -> None:
        if settings:
            self.write(settings)
        else:
            self.path.unlink()
        present = self.ignore_file.read_bytes() if self.ignore_file.exists() else b""
        if present == self.own_ignore_file:
            self.ignore_file.unlink()
        elif self.ignore_lines in present:
            self.ignore_file.write_bytes(present.replace(self.ignore_lines, b""))
        with suppress(OSError):  # Only an empty folder goes.
            self.path.parent.rmdir()
