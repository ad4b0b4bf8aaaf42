"""A version as a folder: NAME.md for each template, guidance/CATEGORY/NAME.md, and a file for each other part."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import tomli_w

from experiments.errors import InputError, suggestion
from experiments.pipelines.base import Hyperparameter, Pipeline
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec
from experiments.pipelines.request_parts import REQUEST_FILE, TOOLS_FILE, tidy_options, tidy_tools
from experiments.problems.schema import Scalar, validated
from experiments.problems.text import MEGABYTE, located, read_text, read_toml, unix_lines
from experiments.repository.sources import PromptSource

HYPERPARAMETERS = "hyperparameters.toml"
NO_CATEGORY = "(none)"
MAX_PROMPT_BYTES = MEGABYTE
JSON_FILES = {TOOLS_FILE: tidy_tools, REQUEST_FILE: tidy_options}
NO_TEMPLATES = {"system": ""}  # A conversation needs none, and this leaves a place to write one.


def read_folder(
    folder: Path,
    base: VersionSpec | None,
    pipeline: Pipeline | None = None,
    sources: Mapping[str, PromptSource] | None = None,
) -> VersionSpec:
    """Models and absent hyperparameters or options come from `base`; absent templates and bounds from `pipeline`.

    `sources` stand in for the folder's files of those names.
    """
    sources = sources or {}
    if not (sources or folder.is_dir()):
        raise InputError(f"{folder} is not a folder.")
    old = base or VersionSpec({})
    templates = _texts(folder, old.templates)
    templates |= {
        name.removesuffix(".md"): tidy(source.read()) for name, source in sources.items() if name not in JSON_FILES
    }
    tools, request = _part(folder / TOOLS_FILE), _part(folder / REQUEST_FILE)
    if source := sources.get(TOOLS_FILE):
        tools = _part(source.path, TOOLS_FILE)
        if tools is None:
            raise InputError(f"{source.path} is not there.")
    if not templates:
        if tools is None and request is None:
            raise InputError(f"{folder} has no prompts: each is a file whose name ends in .md.")
        templates = dict(NO_TEMPLATES)
    if pipeline:
        templates = default_version(pipeline).templates | templates
    if loose := _texts(folder / "guidance", {}):
        raise InputError(f"{folder}/guidance/{min(loose)}.md has no category. Put it in guidance/CATEGORY/.")
    guidance = {}
    for place in sorted(folder.glob("guidance/[!.]*/")):
        category = "" if place.name == NO_CATEGORY else unquote(place.name)
        texts = {name: text for name, text in _texts(place, old.guidance.get(category, {})).items() if text.strip()}
        for name in texts.keys() - templates.keys():
            raise InputError(f"{place / name}.md is guidance for no template. {suggestion(name, templates)}")
        if texts:
            guidance[category] = texts
    declared = dict(pipeline.hyperparameters) if pipeline else {}
    for name, value in old.hyperparameters.items():
        declared[name] = replace(declared.get(name, Hyperparameter(value, "")), default=value)
    hyperparameters = _hyperparameters(folder / HYPERPARAMETERS, declared if base or pipeline else None)
    request = old.request if request is None else request
    return VersionSpec(templates, guidance, hyperparameters, dict(old.models), tools or "", request)


def default_version(pipeline: Pipeline) -> VersionSpec:
    templates = {name: tidy(text) for name, text in pipeline.default_templates.items()}
    return VersionSpec(templates, hyperparameters=hyperparameter_values(pipeline.hyperparameters, {}))


def as_files(version: VersionSpec) -> dict[str, str]:
    files = {f"{name}.md": text for name, text in sorted(version.templates.items())}
    for category, texts in sorted(version.guidance.items()):
        place = _folder_name(category, version.guidance)
        files |= {f"guidance/{place}/{name}.md": text for name, text in sorted(texts.items()) if text.strip()}
    if version.hyperparameters:
        files[HYPERPARAMETERS] = tomli_w.dumps(dict(sorted(version.hyperparameters.items())))
    files |= {name: text for name, text in ((TOOLS_FILE, version.tools), (REQUEST_FILE, version.request)) if text}
    return {name: f"{tidy(text)}\n" for name, text in files.items()}


def write_folder(folder: Path, version: VersionSpec, known: Iterable[VersionSpec] = ()) -> None:
    """Write the version, replacing or removing only files whose text is safe in one of the `known` versions."""
    files = as_files(version)
    stored = {(name, tidy(text)) for other in (version, *known) for name, text in as_files(other).items()}
    present = {
        name: _part(folder / name)
        if name in JSON_FILES
        else tidy(read_text(folder / name, str(folder / name), MAX_PROMPT_BYTES))
        for name in {name for name, _ in stored}
        if (folder / name).is_file()
    }
    if edited := sorted(name for name, _ in present.items() - stored):
        raise InputError(
            f"{folder} has edits that are in no version: {', '.join(edited)}. Nothing was written. "
            "Propose them, delete those files, or choose another folder."
        )
    try:
        for name, text in files.items():
            if present.get(name) != tidy(text):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8", newline="")
        for name in present.keys() - files.keys():
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                if not any((folder / parent).iterdir()):
                    (folder / parent).rmdir()
    except OSError as error:
        raise InputError(f"{error.filename} can't be written: {error.strerror}.") from None


def tidy(text: str) -> str:
    """A text without what editors change by themselves. In a file it ends with one newline."""
    return unix_lines(text).removeprefix("\ufeff").rstrip()


def _texts(folder: Path, old: Mapping[str, str]) -> dict[str, str]:
    texts = {}
    for path in sorted(folder.glob("[!.]*.[mM][dD]")):
        text = tidy(read_text(path, str(path), MAX_PROMPT_BYTES))
        is_unchanged = path.stem in old and tidy(old[path.stem]) == text
        texts[path.stem] = old[path.stem] if is_unchanged else text
    return texts


def _part(path: Path, stands_for: str = "") -> str | None:
    """Tools or options in their one spelling, if the file is there."""
    if not path.exists():
        return None
    text = read_text(path, str(path), MAX_PROMPT_BYTES)
    with located(str(path)):
        return JSON_FILES[stands_for or path.name](text)


def _hyperparameters(path: Path, declared: Mapping[str, Hyperparameter] | None) -> dict[str, HyperparameterValue]:
    given = read_toml(path, str(path)) if path.exists() else {}
    with located(str(path)):
        if declared is not None:
            return hyperparameter_values(declared, given)
        return validated(dict[str, Scalar], given)


def _folder_name(category: str, categories: Collection[str]) -> str:
    """Percent-encoded where a name would be unsafe, or the same as another on a disk that ignores case."""
    has_twin = sum(other.lower() == category.lower() for other in categories) > 1
    unsafe = r"[^a-z0-9_-]" if has_twin else r"[^\w -]|^ | $"
    return re.sub(unsafe, lambda match: "%" + match[0].encode().hex("%").upper(), category) or NO_CATEGORY
