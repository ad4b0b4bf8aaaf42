"""The scenes as they went under each class's declared `behaviour`. Run this module to record them afresh."""

import inspect
import json
import os
import sys
from pathlib import Path

from tests.experiments.pipelines.behaviour.scenes import SCENES

RECORD = "python -m tests.experiments.pipelines.behaviour.records"


def path_of(owner):
    return Path(__file__).with_name(f"{SCENES[owner].__name__}.json")


def recorded(owner):
    return json.loads(path_of(owner).read_text())


def observed(owner):
    return json.loads(json.dumps({"behaviour": owner.behaviour, "scenes": SCENES[owner]()}))


def undeclared_change(owner, before, now):
    """What to do about it, or nothing. A scene that is added or removed is no change."""
    changed = [name for name, scene in now["scenes"].items() if before["scenes"].get(name, scene) != scene]
    if not changed or now["behaviour"] > before["behaviour"]:
        return ""
    return (
        f"{owner.__name__} now behaves differently in: {'; '.join(changed)}. Stored trials would be pooled with new "
        f"ones that are no longer like them. If the change is meant, set `behaviour = {before['behaviour'] + 1}` in "
        f"{os.path.relpath(inspect.getfile(owner))}, run `{RECORD}` and commit {path_of(owner).name}."
    )


def record(owner):
    now = observed(owner)
    if path_of(owner).exists() and (advice := undeclared_change(owner, recorded(owner), now)):
        sys.exit(advice)
    path_of(owner).write_text(json.dumps(now, indent=1, sort_keys=True, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    for each in SCENES:
        record(each)
