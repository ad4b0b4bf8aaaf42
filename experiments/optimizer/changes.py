"""A version as named texts, and the difference between two."""

import difflib
from dataclasses import replace

from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.request_parts import tools_in, tools_text
from experiments.providers.base import Tool

Place = tuple[str, str | None]  # A template's name, and the category whose guidance is meant, if any.
TOOL = "tools/"  # A tool's description is a text under this and its name. No template's name has a slash.


def texts(version: VersionSpec) -> dict[Place, str]:
    found: dict[Place, str] = {(name, None): text for name, text in version.templates.items()}
    for category, guidance in version.guidance.items():
        found |= {(name, category): text for name, text in guidance.items() if text}
    return found | {(TOOL + tool.name, None): tool.description for tool in tools_in(version.tools)}


def all_text(version: VersionSpec) -> str:
    """All that a prompt may be made from, hyperparameters too."""
    settings = (value for value in version.hyperparameters.values() if isinstance(value, str))
    return "\n".join([*texts(version).values(), *settings])


def names(version: VersionSpec) -> list[str]:
    """Of all that may be reworded."""
    return [name for name, category in texts(version) if category is None]


def bare_tools(version: VersionSpec) -> dict[str, Tool]:
    """All of each tool but its description."""
    return {tool.name: replace(tool, description="") for tool in tools_in(version.tools)}


def with_texts(version: VersionSpec, new_texts: dict[Place, str]) -> VersionSpec:
    """The inverse of `texts`."""
    templates = {name: text for (name, category), text in new_texts.items() if category is None}
    tools = [replace(tool, description=templates.pop(TOOL + tool.name, "")) for tool in tools_in(version.tools)]
    guidance: dict[str, dict[str, str]] = {}
    for (name, category), text in new_texts.items():
        if category is not None and text:
            guidance.setdefault(category, {})[name] = text
    return replace(version, templates=templates, guidance=guidance, tools=tools_text(tools))


def place(name: str, category: str | None) -> str:
    if name.startswith(TOOL) and category is None:
        return f"description of the tool {name.removeprefix(TOOL)}"
    return f"template {name}" if category is None else f"guidance {name} for {category}"


def changed(parent: VersionSpec, candidate: VersionSpec) -> dict[Place, str]:
    """The new text of each place that differs; empty where it was removed."""
    before, after = texts(parent), texts(candidate)
    return {key: after.get(key, "") for key in before | after if before.get(key) != after.get(key)}


def describe(parent: VersionSpec, candidate: VersionSpec) -> str:
    lines = []
    before = texts(parent)
    for key, text in changed(parent, candidate).items():
        diff = list(difflib.unified_diff(before.get(key, "").splitlines(), text.splitlines(), n=0))
        lines += [f"@@ {place(*key)}", *(line for line in diff[2:] if not line.startswith("@@"))]
    for name, value in candidate.hyperparameters.items():
        if value != parent.hyperparameters.get(name):
            lines += [f"@@ hyperparameter {name}", f"-{parent.hyperparameters.get(name)}", f"+{value}"]
    if parent.models != candidate.models:
        lines.append("@@ other models")
    if (bare_tools(parent), parent.request) != (bare_tools(candidate), candidate.request):
        lines.append("@@ other tools or request options")
    return "\n".join(lines)
