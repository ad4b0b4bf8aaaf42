"""Edits to the user's files, gathered in memory so that either all can be made or none is."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.repository.sources import BOM, PromptSource, file_text


class Files(dict[Path, str | None]):
    """Each file's text, read when it is first asked for. None stands for a file that isn't there."""

    def __missing__(self, path: Path) -> str | None:
        self[path] = file_text(path) if path.exists() else None
        return self[path]

    def body(self, path: Path) -> str:
        return (self[path] or "").removeprefix(BOM)

    def set_text(self, source: PromptSource, text: str) -> None:
        self[source.path] = source.with_text(self[source.path] or "", text)

    def set_json(self, path: Path, document: Any) -> None:
        """Where only texts differ, only they are replaced. Otherwise the file keeps its indentation."""
        with suppress(InputError, ValueError):
            for key, text in _changed_texts(json.loads(self.body(path)), document, ()):
                self.set_text(PromptSource(path, key), text)
            if json.dumps(json.loads(self.body(path))) == json.dumps(document):
                return
        indent = re.search(r"(?m)^[ \t]+", self.body(path))
        self._replace(path, json.dumps(document, ensure_ascii=False, indent=indent[0] if indent else 2) + "\n")

    def set_toml(self, path: Path, keys: Sequence[str], value: Any) -> None:
        """None removes the key."""
        import tomlkit

        document = tomlkit.parse(self.body(path))
        table: Any = document
        for key in keys[:-1]:
            if key not in table and value is None:
                return
            table = table.setdefault(key, {})
        if value is None:
            table.pop(keys[-1], None)
        else:
            table[keys[-1]] = _toml_value(value, table.get(keys[-1]))
        if keys[1:] and not document[keys[0]] and "#" not in tomlkit.dumps({keys[0]: document[keys[0]]}):
            del document[keys[0]]
        ending = self.body(path)[len(self.body(path).rstrip()) :]
        self._replace(path, document.as_string().rstrip() + (ending or "\n"))

    def changes(self, earlier: "Files") -> dict[Path, tuple[str | None, str | None]]:
        return {path: (earlier[path], text) for path, text in sorted(self.items()) if text != earlier[path]}

    def write(self) -> list[Path]:
        """Returns the files that changed."""
        changes = self.changes(Files())
        for path in changes:
            if not os.access(next(place for place in (path, *path.parents) if place.exists()), os.W_OK):
                raise InputError(f"{path} may not be written, so nothing was changed.")
        with ExitStack() as drafts:
            try:
                ready = {path: _draft(path, text, drafts) for path, (_, text) in changes.items() if text is not None}
            except OSError as error:
                raise InputError(f"The files can't be written, so nothing was changed: {error}.") from None
            for path in changes:
                if path in ready:
                    ready[path].replace(path.resolve())
                else:
                    path.unlink()
        return list(changes)

    def _replace(self, path: Path, text: str) -> None:
        old = self[path] or ""
        self[path] = BOM * old.startswith(BOM) + (re.sub(r"\r?\n", "\r\n", text) if "\r\n" in old else text)


def _draft(path: Path, text: str, drafts: ExitStack) -> Path:
    """Beside the file, since writing into the file itself would leave half of it on a full disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    drafts.callback(draft.unlink, missing_ok=True)
    draft.touch()
    if path.exists():
        shutil.copymode(path, draft)
        with suppress(PermissionError):
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
    draft.write_bytes(text.encode())
    return draft


def _changed_texts(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(old, str) and isinstance(new, str) and old != new:
        yield ".".join(path), new
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() & new.keys():
            yield from _changed_texts(old[key], new[key], (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        for position, pair in enumerate(zip(old, new, strict=False)):
            yield from _changed_texts(pair[0], pair[1], (*path, str(position)))


def _toml_value(value: Any, old: Any = None) -> Any:
    """Tables are written inline, since TOML would move a nested one to the end, and the order of a schema matters."""
    import tomlkit

    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _toml_value(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_toml_value, value))
        return array
    if isinstance(value, str) and isinstance(old, tomlkit.items.String) and old.as_string().startswith("'"):
        with suppress(ValueError):
            return tomlkit.string(value, literal=True)
    return value
