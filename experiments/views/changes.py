"""What differs between two versions, part by part, with the problems that each part reaches."""

from collections.abc import Mapping
from dataclasses import dataclass

from experiments.pipelines import layout
from experiments.pipelines.prompts import VersionSpec

SETTINGS = ("Hyperparameters", "Models", "Request options", "Tools")  # They come after the prompts.


@dataclass(frozen=True)
class ChangedPart:
    title: str
    before: str
    after: str
    categories: tuple[str, ...] = ()  # Empty where it reaches every problem.


def changed_parts(
    before: VersionSpec, after: VersionSpec, places: Mapping[str, str] | None = None
) -> list[ChangedPart]:
    """With an experiment's `places`, each template also says where it is kept."""
    old, new = _texts(before, places), _texts(after, places)
    scopes: dict[tuple[str, str, str], list[str]] = {}
    for title, category in sorted(old | new, key=lambda key: (key[0] in SETTINGS, key)):
        texts = old.get((title, category), ""), new.get((title, category), "")
        if texts[0] != texts[1]:  # The same guidance for several categories is one part.
            scopes.setdefault((title, *texts), []).append(category)
    return [ChangedPart(*change, tuple(filter(None, categories))) for change, categories in scopes.items()]


def _texts(version: VersionSpec, places: Mapping[str, str] | None) -> dict[tuple[str, str], str]:
    def title_of(name: str) -> str:
        return f"{name} template" + (
            f" · {layout.place_of(layout.VersionPart('file', f'{name}.md'), places)}" if places else ""
        )

    texts = {(title_of(name), ""): text for name, text in version.templates.items()}
    for category, guidance in version.guidance.items():
        texts |= {(f"{name} guidance", category or "no category"): text for name, text in guidance.items()}
    for title, values in (("Hyperparameters", version.hyperparameters), ("Models", version.models)):
        texts[title, ""] = "\n".join(f"{name} = {value}" for name, value in sorted(values.items()))
    return texts | {("Tools", ""): version.tools, ("Request options", ""): version.request}
