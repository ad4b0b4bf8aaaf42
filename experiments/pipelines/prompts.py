"""The content of a version, and what it comes to for one category."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

HyperparameterValue = bool | int | float | str


@dataclass(frozen=True)
class Setup:
    """All that a trial sees of a version: the templates already end with their category's guidance."""

    templates: Mapping[str, str]
    hyperparameters: Mapping[str, HyperparameterValue]
    models: Mapping[str, str]


@dataclass(frozen=True)
class VersionSpec:
    templates: dict[str, str]
    guidance: dict[str, dict[str, str]] = field(default_factory=dict)  # category → template name → text
    hyperparameters: dict[str, HyperparameterValue] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)  # role → model spec

    def for_category(self, category: str) -> Setup:
        guidance = self.guidance.get(category, {})
        templates = {
            name: f"{text.rstrip()}\n\n{guidance[name]}" if guidance.get(name) else text
            for name, text in self.templates.items()
        }
        return Setup(templates, self.hyperparameters, self.models)

    def as_dict(self) -> dict[str, object]:
        return asdict(self)
