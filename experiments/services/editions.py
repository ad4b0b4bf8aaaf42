"""One change to a problem set. An edit makes a revision, so an old trace always means what it meant."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import OuterRef, Subquery

from experiments.digest import digest
from experiments.errors import InputError
from experiments.models import Problem, ProblemRevision, ProblemSet
from experiments.models.bulk import in_chunks, insert_rows
from experiments.problems.problem import ProblemSpec, default_split
from experiments.services.staleness import lock_experiment, refresh_staleness
from experiments.text import checked_text, storable

MAX_NAME = 200


class Stored(NamedTuple):
    retired: bool
    critical: bool
    seen: bool
    number: int
    digest: str
    category: str
    split: Any


class Edit:
    """One new edition of a set, made inside a transaction."""

    def __init__(self, problem_set: ProblemSet) -> None:
        self.problem_set = ProblemSet.objects.select_for_update(no_key=True).get(pk=problem_set.pk)
        self._edition = self.problem_set.edition + 1
        self._problems = self.problem_set.problems.all()
        self._has_changes = False
        own = ("name", "retired", "critical", "seen_by_optimizer")
        latest = ("revision__number", "revision__digest", "revision__category", "revision__split")
        self.stored = {row[0]: Stored(*row[1:]) for row in self._problems.values_list(*own, *latest)}
        seen = ProblemRevision.objects.filter(problem__problem_set=problem_set, problem__seen_by_optimizer=True)
        self._seen_content = {_content(data) for data in seen.values_list("data", flat=True)}

    def store(self, specs: Sequence[ProblemSpec], *, revive: bool = False) -> tuple[int, int]:
        """Returns how many problems were added and how many changed."""
        specs = [self._settled(spec) for spec in specs]
        new = [spec for spec in specs if spec.name not in self.stored]
        known = [(spec, self.stored[spec.name]) for spec in specs if spec.name in self.stored]
        changed = [
            spec
            for spec, old in known
            if (digest(spec.data), spec.category, spec.split) != (old.digest, old.category, old.split)
            or (revive and old.retired)
        ]
        for critical in (True, False):
            self._update([s.name for s, old in known if s.critical == critical != old.critical], critical=critical)
        if revive:
            self._update([spec.name for spec, old in known if old.retired], retired=False)
        self._withdraw([spec.name for spec in changed])
        rows = ((spec.name, bool(spec.critical)) for spec in new)
        insert_rows(Problem(problem_set=self.problem_set), ["name", "critical"], rows)
        self._add_revisions(new + changed)
        return len(new), len(changed)

    def retire(self, names: Iterable[str]) -> int:
        names = [name for name in names if not self.stored[name].retired]
        self._withdraw(names)
        self._update(names, retired=True)
        return len(names)

    def publish(self) -> None:
        if self._has_changes:
            self.problem_set.edition = self._edition
            self.problem_set.save(update_fields=["edition"])
            for experiment_id in self.problem_set.experiments.order_by("pk").values_list("pk", flat=True):
                refresh_staleness(lock_experiment(experiment_id))

    def _settled(self, spec: ProblemSpec) -> ProblemSpec:
        """Checked, and with a split."""
        if not checked_text(spec.name, f"The problem name {spec.name[:40]!r}", MAX_NAME):
            raise InputError("A problem has no name.")
        checked_text(spec.category, f"The category of {spec.name}", MAX_NAME)
        if storable(spec.data) != spec.data:
            raise InputError(f"{spec.name} holds a NUL or a character that isn't valid Unicode.")
        old = self.stored.get(spec.name)
        split = spec.split or (old.split if old else default_split(spec.name))
        stays_held_out = old is not None and old.split == "held-out"
        if split == "held-out" and not stays_held_out and self._was_seen(spec, old):
            if spec.split:
                raise InputError(f"{spec.name} can't become held-out: the optimizer has already seen it.")
            split = "train"
        return replace(spec, split=split)

    def _was_seen(self, spec: ProblemSpec, old: Stored | None) -> bool:
        return bool(old and old.seen) or bool(self._seen_content and _content(spec.data) in self._seen_content)

    def _update(self, names: Sequence[str], **values: object) -> None:
        for chunk in in_chunks(names):
            self._problems.filter(name__in=chunk).update(**values)
            self._has_changes = True

    def _withdraw(self, names: Sequence[str]) -> None:
        for chunk in in_chunks(names):
            problems = self._problems.filter(name__in=chunk)
            ProblemRevision.objects.filter(problem__in=problems, removed_in=None).update(removed_in=self._edition)

    def _add_revisions(self, specs: Sequence[ProblemSpec]) -> None:
        if not specs:
            return
        problems = {name: (pk, retired) for name, pk, retired in self._problems.values_list("name", "pk", "retired")}

        def row(spec: ProblemSpec) -> tuple[object, ...]:
            pk, retired = problems[spec.name]
            number = self.stored[spec.name].number + 1 if spec.name in self.stored else 1
            removed_in = self._edition if retired else None
            return pk, number, spec.category, spec.split, json.dumps(spec.data), digest(spec.data), removed_in

        columns = ["problem_id", "number", "category", "split", "data", "digest", "removed_in"]
        insert_rows(ProblemRevision(added_in=self._edition), columns, map(row, specs))
        latest = ProblemRevision.objects.filter(problem=OuterRef("pk")).order_by("-number").values("pk")[:1]
        self._update([spec.name for spec in specs], revision=Subquery(latest))


def _content(data: Mapping[str, Any]) -> str:
    """The same under another name or category."""
    return digest({column: value for column, value in data.items() if column not in ("id", "category")})
