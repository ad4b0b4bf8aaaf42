"""From what a file, a form or a model says to the one stored version with that content."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from django.db.models import Max

from experiments.checks.judge import JUDGE
from experiments.digest import digest
from experiments.errors import InputError
from experiments.models.experiments import Experiment, Version
from experiments.pipelines.folder import tidy
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.request_parts import tidy_options, tidy_tools
from experiments.problems.text import located
from experiments.providers.registry import check_spec, is_simulated
from experiments.text import storable

ANOTHER_JUDGE = (
    "Another judge is another yardstick, so it can't be part of a change. Name it as `judge` under [models] in the "
    "experiment file, or on the experiment's Checks tab, and the stored answers are regraded."
)


def tidied(spec: VersionSpec) -> VersionSpec:
    """Line endings and trailing space don't make another version, whether from a file, a form or a model."""
    for name in chain(spec.templates, *spec.guidance.values()):
        # `kibitzer prompts` and patches write a template as NAME.md, which must stay in its folder and be read back.
        if not (re.fullmatch(r"[^./\\][^/\\]*", name) and name.isprintable() and len(name.encode()) <= 250):
            raise InputError("A template's name is a file's: one line of 1 to 250 bytes, with no slash or leading dot.")
    guidance = {
        category: {name: tidy(text) for name, text in texts.items() if text.strip()}
        for category, texts in spec.guidance.items()
    }
    with located("The tools"):
        tools = tidy_tools(spec.tools)
    with located("The request options"):
        request = tidy_options(spec.request)
    return replace(
        spec,
        tools=tools,
        request=request,
        templates={name: tidy(text) for name, text in spec.templates.items()},
        guidance={category: texts for category, texts in guidance.items() if texts},
    )


def is_simulated_spec(spec: VersionSpec) -> bool:
    return any(map(is_simulated, spec.models.values()))


def version_of(experiment: Experiment, spec: VersionSpec) -> Version:
    """The stored version with this content, made if it is new. The caller holds the experiment's lock."""
    return versions_of(experiment, [spec])[0]


def versions_of(experiment: Experiment, specs: Sequence[VersionSpec]) -> list[Version]:
    for model in {model for spec in specs for model in spec.models.values()}:
        check_spec(model)
    contents = [tidied(spec).as_dict() for spec in specs]
    if storable(contents) != contents:
        raise InputError("A prompt holds a NUL or a character that isn't valid Unicode.")
    keys = list(map(digest, contents))
    found = {version.digest: version for version in experiment.versions.filter(digest__in=keys)}
    if new := {key: (spec, text) for key, spec, text in zip(keys, specs, contents, strict=True) if key not in found}:
        last = experiment.versions.aggregate(last=Max("number"))["last"] or 0
        for number, (key, (spec, content)) in enumerate(new.items(), last + 1):
            simulated = is_simulated_spec(spec) or experiment.pipeline.grader.is_simulated
            found[key] = Version(experiment=experiment, number=number, content=content, digest=key, simulated=simulated)
        Version.objects.bulk_create(found[key] for key in new)
    return [found[key] for key in keys]


def with_model(spec: VersionSpec, choice: str) -> VersionSpec:
    """`choice` is SPEC or ROLE=SPEC."""
    role, _, model = choice.rpartition("=")
    check_spec(model)
    if role == JUDGE:
        raise InputError(ANOTHER_JUDGE)
    if not spec.models:
        raise InputError("This pipeline's program chooses its own model.")
    if role and role not in spec.models:
        raise InputError(f"There is no role {role!r}. The roles are {', '.join(spec.models)}.")
    roles = [role] if role else spec.models
    return replace(spec, models=spec.models | dict.fromkeys(roles, model))
