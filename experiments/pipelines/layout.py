"""Where each part of a version is kept in the user's files, and how to write another version there."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from experiments.errors import InputError
from experiments.pipelines.folder import HYPERPARAMETERS, as_files
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.request_parts import REQUEST_FILE, TOOLS_FILE, options_in
from experiments.providers.messages import read_tools, write_tool
from experiments.repository.edits import Files
from experiments.repository.git import top_folder
from experiments.repository.sources import PromptSource

FOLDER = ""  # The key of the prompts folder among the places.


class VersionPart(NamedTuple):
    kind: Literal["file", "hyperparameter", "request option", "model"]
    name: str  # A file goes by its name in a prompts folder, and a model by its role.


def parts_of(version: VersionSpec) -> dict[VersionPart, str]:
    """A file's text, and any other value as JSON."""
    files = as_files(version)
    parts = {
        VersionPart("file", name): text
        for name, text in files.items()
        if text.strip() and name not in (HYPERPARAMETERS, REQUEST_FILE)
    }
    parts |= {VersionPart("hyperparameter", name): _json(value) for name, value in version.hyperparameters.items()}
    parts |= {VersionPart("request option", name): _json(value) for name, value in options_in(version.request).items()}
    return parts | {VersionPart("model", role): _json(model) for role, model in version.models.items()}


def differences(before: VersionSpec, after: VersionSpec) -> dict[VersionPart, tuple[str | None, str | None]]:
    old, new = parts_of(before), parts_of(after)
    return {part: (old.get(part), new.get(part)) for part in sorted(old | new) if old.get(part) != new.get(part)}


def place_of(part: VersionPart, places: Mapping[str, str]) -> str:
    """What to call a part, given the `Layout.places` of its experiment."""
    if part.kind != "file":
        return f"the {part.name} model" if part.kind == "model" else f"the {part.kind} {part.name}"
    return places.get(part.name) or Path(places.get(FOLDER, ""), part.name).as_posix()


@dataclass(frozen=True)
class Layout:
    experiment_file: Path
    folder: Path  # It holds every file that has no source of its own.
    sources: Mapping[str, PromptSource] = field(default_factory=dict)  # By the file that each stands for.
    shares_model: bool = False  # A judge follows the key `model`, so that key must stay as it is.

    def relative(self, path: Path) -> str:
        """As git names it: from the top of the repository, or else from the experiment file."""
        home = self.experiment_file.parent
        return Path(os.path.relpath(path, top_folder(home) or home)).as_posix()

    def places(self) -> dict[str, str]:
        named = {name: f"{self.relative(at.path)}:{at.key}".removesuffix(":") for name, at in self.sources.items()}
        return named | {FOLDER: self.relative(self.folder)}

    def edit(self, files: Files, before: VersionSpec, after: VersionSpec) -> None:
        """Turn files that hold one version into files that hold the other, leaving alone all that the two share."""
        for (kind, name), (_, text) in differences(before, after).items():
            if kind == "file":
                self._set_file(files, name, text)
            elif kind == "hyperparameter":
                self._set_hyperparameter(files, name, after.hyperparameters.get(name))
            elif kind == "request option":
                self._set_option(files, name, text)
            else:
                self._set_model(files, name, after.models)

    def _set_file(self, files: Files, name: str, text: str | None) -> None:
        source = self.sources.get(name) or PromptSource(self.folder / name)
        if text is None and name not in self.sources:
            files[source.path] = None
        elif name == TOOLS_FILE:
            set_tools(files, source.path, json.loads(text or "[]"))
        else:
            files.set_text(source, text or "")

    def _set_hyperparameter(self, files: Files, name: str, value: object) -> None:
        if name in tomllib.loads(files.body(self.folder / HYPERPARAMETERS)):
            files.set_toml(self.folder / HYPERPARAMETERS, [name], value)
            if value is not None:
                return
        has_bounds = isinstance(self._table(files, "hyperparameters").get(name), dict) and value is not None
        files.set_toml(self.experiment_file, ["hyperparameters", name, *["default"] * has_bounds], value)

    def _set_option(self, files: Files, name: str, text: str | None) -> None:
        path, value = self.folder / REQUEST_FILE, json.loads(text or "null")
        options, is_in_table = options_in(files.body(path)), name in self._table(files, "request")
        fits_toml = text is None or not _has_null(value)
        if is_in_table or (files[path] is None and fits_toml):
            files.set_toml(self.experiment_file, ["request", name], value if fits_toml else None)
        if name in options or not fits_toml or (files[path] is not None and not is_in_table):
            options = {key: item for key, item in (options | {name: value}).items() if key != name or text}
            files.set_json(path, options)

    def _set_model(self, files: Files, role: str, models: Mapping[str, str]) -> None:
        is_general = (
            len(set(models.values())) == 1 and not self.shares_model and role not in self._table(files, "models")
        )
        files.set_toml(self.experiment_file, ["model"] if is_general else ["models", role], models.get(role))

    def _table(self, files: Files, name: str) -> dict[str, Any]:
        table: dict[str, Any] = tomllib.loads(files.body(self.experiment_file)).get(name, {})
        return table


def sources_of(places: Mapping[str, str], home: Path) -> dict[str, PromptSource]:
    """From the experiment file's table of prompts."""
    sources: dict[str, PromptSource] = {}
    for name, place in places.items():
        source = PromptSource.named(place, home)
        if source in sources.values():
            raise InputError(f"{place} is named twice, so two prompts that differ could not be written back.")
        is_tools = name == "tools" and source.path.suffix == ".json" and not source.key
        sources[TOOLS_FILE if is_tools else f"{name}.md"] = source
    return sources


def set_tools(files: Files, path: Path, tools: list[dict[str, Any]]) -> None:
    present = json.loads(files.body(path).strip() or "[]")
    files.set_json(path, [_spelled_like(present, tool) for tool in tools])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _has_null(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_null, items))


def _spelled_like(present: list[Any], tool: dict[str, Any]) -> Any:
    """The tool in the vendor's spelling that the file uses, with whatever else the file says about it."""
    same = next((entry for entry in present if entry.get("function", entry)["name"] == tool["name"]), None)
    entry: Any = same or next(iter(present), {})
    inner = entry.get("function", entry)
    old = write_tool(read_tools([same])[0]) if same else {}
    spelled = {key: value for key, value in inner.items() if same or key == "type"}
    for key in old | tool:
        own_key = "input_schema" if key == "parameters" and "input_schema" in inner else key
        if key not in tool:
            del spelled[own_key]
        elif _json(tool[key]) != _json(old.get(key)):
            spelled[own_key] = tool[key]
    return entry | {"function": spelled} if "function" in entry else spelled
