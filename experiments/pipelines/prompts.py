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
    tools: str = ""
    request: str = ""
    checkout: str = ""

    def as_dict(self) -> dict[str, object]:
        """Without the checkout: the same program is the same wherever it is."""
        return _without_absent_parts(vars(self) | {"checkout": ""})


@dataclass(frozen=True)
class VersionSpec:
    templates: dict[str, str]
    guidance: dict[str, dict[str, str]] = field(default_factory=dict)  # category → template name → text
    hyperparameters: dict[str, HyperparameterValue] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)  # role → model spec
    # JSON, as `request_parts` writes it.
    tools: str = ""
    request: str = ""
    checkout: str = ""  # A `Checkout`, if it runs an earlier commit of the user's program.

    def for_category(self, category: str) -> Setup:
        guidance = self.guidance.get(category, {})
        templates = {
            name: f"{text.rstrip()}\n\n{guidance[name]}" if guidance.get(name) else text
            for name, text in self.templates.items()
        }
        return Setup(templates, self.hyperparameters, self.models, self.tools, self.request, self.checkout)

    def as_dict(self) -> dict[str, object]:
        return _without_absent_parts(asdict(self))


def _without_absent_parts(content: Mapping[str, object]) -> dict[str, object]:
    """So that a version has the same digest whichever parts a release knows of."""
    return {part: value for part, value in content.items() if value != ""}
