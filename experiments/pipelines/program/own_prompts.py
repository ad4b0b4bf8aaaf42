"""What the user's prompt files would hold under a version, for a program that reads them by itself."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.folder import HYPERPARAMETERS
from experiments.pipelines.layout import set_tools, sources_of
from experiments.pipelines.prompts import Setup
from experiments.pipelines.request_parts import REQUEST_FILE, TOOLS_FILE, options_in, tidy_tools
from experiments.programs.overlay import PromptFiles
from experiments.repository.edits import Files
from experiments.repository.sources import PromptSource

KEPT_VERSIONS = 256


class OwnPrompts:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        home, folder = Path(settings["folder"]), settings.get("prompts_folder")
        self._folder = (home / Path(folder).expanduser()).resolve() if folder else None
        self._sources = sources_of(settings.get("prompts", {}), home)
        self._may_be_read: bool = settings.get("reads_prompt_files", True)
        self._known: dict[object, PromptFiles] = {}

    def under(self, setup: Setup) -> PromptFiles:
        key = (*setup.templates.items(), *setup.hyperparameters.items(), setup.tools, setup.request)
        if key not in self._known:
            if len(self._known) >= KEPT_VERSIONS:
                self.forget()
            self._known[key] = self._write_in(setup) if self._may_be_read else {}
        return self._known[key]

    def forget(self) -> None:
        """The rest of a file that holds a prompt may have changed."""
        self._known.clear()

    def _write_in(self, setup: Setup) -> PromptFiles:
        files, faults = Files(), {}

        @contextmanager
        def editing(path: Path) -> Iterator[None]:
            try:
                yield
            except (InputError, ValueError) as error:
                faults[str(path)] = {"fault": f"This version can't be put into the file. {error}"}

        texts = {f"{name}.md": text for name, text in setup.templates.items()}
        sources = dict(self._sources)
        if folder := self._folder:
            names = {*texts, TOOLS_FILE, *(path.name for path in folder.glob("[!.]*.md"))}
            sources |= {name: PromptSource((folder / name).resolve()) for name in names}
            with editing(path := (folder / REQUEST_FILE).resolve()):
                options = options_in(setup.request)
                if any(options.get(name) != value for name, value in options_in(files.body(path)).items()):
                    files.set_json(path, options)
            with editing(path := (folder / HYPERPARAMETERS).resolve()):
                for name, value in tomllib.loads(files.body(path)).items():
                    if setup.hyperparameters.get(name, value) != value:
                        files.set_toml(path, [name], setup.hyperparameters[name])
        for name, source in sources.items():
            with editing(source.path):
                if name == TOOLS_FILE:
                    if tidy_tools(files.body(source.path)) != setup.tools:
                        set_tools(files, source.path, json.loads(setup.tools or "[]"))
                elif texts.get(name) or files[source.path] is not None:
                    files.set_text(source, texts.get(name, ""))
        return {str(path): {"text": text} for path, text in files.items() if text is not None} | faults


def refusal(subject: str, unshown: Mapping[str, str]) -> str:
    """Given the reason for each file that can't be shown. A score of the text on disk would pass for this version's."""
    for path, why in unshown.items():
        return (
            f"{subject} may read {path} by itself, and can't be shown this version of it. {why} Have it use the "
            "prompts that it is handed, say so with `reads_prompt_files = false` in the experiment file, and run "
            "`kibitzer reload`. Or compare two commits with `kibitzer ci`, which runs each side from its own files."
        )
    return ""
