"""Importing, editing and retiring problems."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Max, OuterRef, Subquery

from experiments.digest import digest
from experiments.errors import InputError
from experiments.models import Absence, Experiment, Problem, ProblemRevision, ProblemSet
from experiments.models.bulk import in_chunks, insert_rows
from experiments.models.seen import check_seen
from experiments.problems.problem import MAX_NAME, ProblemFile, ProblemSpec, default_split
from experiments.text import checked_text, storable

BUILTIN = "builtin"
MAX_SET_NAME = 100


@dataclass(frozen=True)
class Imported:
    problem_set: ProblemSet
    imported: int
    added: int
    changed: int
    retired: int
    kept: int  # Of an experiment's own set: the problems that differ from its file through edits made elsewhere.


def checked_set_name(name: str) -> str:
    name = checked_text(name, "The set's name", MAX_SET_NAME)
    if not name:
        raise InputError("The set needs a name.")
    return name


def free_set_name(wanted: str) -> str:
    taken = {BUILTIN, *ProblemSet.objects.values_list("name", flat=True)}
    options = (wanted, *(f"{wanted[:90]}-{number}" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in taken)


def set_for(set_name: str, file: ProblemFile) -> ProblemSet:
    """The set that is to take the file, made if need be."""
    set_name = checked_set_name(set_name)
    if not file.problems:
        first = f" {file.skipped[0].name}: {file.skipped[0].reason}" if file.skipped else ""
        raise InputError(f"The file holds no problem that can be used.{first}")
    problem_set, _ = ProblemSet.objects.get_or_create(name=set_name, defaults={"kind": file.kind})
    if problem_set.kind != file.kind:
        raise InputError(f"The set {set_name} holds {problem_set.kind}, and this file holds {file.kind}.")
    return problem_set


@transaction.atomic
def import_problems(
    set_name: str, file: ProblemFile, *, mirror: bool = False, unchecked: Experiment | None = None
) -> Imported:
    """Add or replace problems by name. With `mirror`, it is an experiment's own file, and the set follows it."""
    edit = SetEdit(set_for(set_name, file))
    counts = edit.follow(file.problems) if mirror else (*edit.store(file.problems), 0, 0)
    edit.publish(unchecked)
    return Imported(edit.problem_set, len(file.problems), *counts)


@transaction.atomic
def save_problem(problem_set: ProblemSet, spec: ProblemSpec) -> Problem:
    edit = SetEdit(problem_set)
    edit.store([spec])
    edit.publish()
    return problem_set.problems.get(name=spec.name)


@transaction.atomic
def set_retired(problems: Iterable[Problem], retired: bool) -> None:
    problems = list(problems)
    for problem_set in ProblemSet.objects.filter(pk__in={problem.problem_set_id for problem in problems}).order_by(
        "pk"
    ):
        edit = SetEdit(problem_set)
        own = [problem for problem in problems if problem.problem_set_id == problem_set.pk]
        if retired:
            edit.retire([problem.name for problem in own])
        else:
            fresh = Problem.objects.select_related("revision").in_bulk([problem.pk for problem in own]).values()
            edit.store([problem.revision.spec() for problem in fresh if problem.revision], revive=True)
        edit.publish()


def builtin_set() -> ProblemSet:
    from experiments.problems.files import read_problems
    from experiments.problems.problem import builtin_path

    existing = ProblemSet.objects.filter(name=BUILTIN).first()
    return existing or import_problems(BUILTIN, read_problems(builtin_path())).problem_set


class Stored(NamedTuple):
    retired: bool
    critical: bool
    seen: bool
    digest_in_file: str
    critical_in_file: bool | None
    revision_id: int
    digest: str
    category: str
    split: Any

    def differs_from(self, spec: ProblemSpec) -> bool:
        return (digest(spec.data), spec.category, spec.split or self.split) != (self.digest, self.category, self.split)


class SetEdit:
    """One change to a set, inside a transaction. An edit makes a revision, so an old trace keeps its meaning."""

    def __init__(self, problem_set: ProblemSet) -> None:
        self.problem_set = ProblemSet.objects.select_for_update(no_key=True).get(pk=problem_set.pk)
        check_seen(ProblemSet, Problem)
        self._edition = max([self.problem_set.edition, *self.problem_set.editions.values()]) + 1
        self._problems = self.problem_set.problems.all()
        self._has_changes = False
        self._given: list[ProblemSpec] = []
        self.stored = self._read()
        self._state_before = _state(self.stored)
        seen = ProblemRevision.objects.filter(problem__problem_set=problem_set, problem__seen_by_optimizer=True)
        self._seen_content = {_content(data) for data in seen.values_list("data", flat=True)}

    def store(self, specs: Sequence[ProblemSpec], *, revive: bool = False) -> tuple[int, int]:
        """Returns how many problems were added and how many changed."""
        specs = [self._settled(spec) for spec in specs]
        self._given += specs
        new = [spec for spec in specs if spec.name not in self.stored]
        known = [(spec, self.stored[spec.name]) for spec in specs if spec.name in self.stored]
        changed = [spec for spec, old in known if old.differs_from(spec) or (revive and old.retired)]
        self._mark_critical([spec for spec, _ in known])
        if revive:
            self._update([spec.name for spec, old in known if old.retired], retired=False)
        self._withdraw([spec.name for spec in changed])
        rows = ((spec.name, bool(spec.critical)) for spec in new)
        insert_rows(Problem(problem_set=self.problem_set), ["name", "critical"], rows)
        self._add_revisions(new + self._restore(changed))
        return len(new), len(changed)

    def follow(self, specs: Sequence[ProblemSpec]) -> tuple[int, int, int, int]:
        """Apply what has changed in the file since it was last read, and leave alone what was done elsewhere.

        Returns how many problems were added, changed and retired, and how many still differ from the file.
        """
        said = {spec.name: (digest([spec.data, spec.category, spec.split]), spec.critical) for spec in specs}
        moved, marked, kept = [], [], 0
        for spec in specs:
            old = self.stored.get(spec.name)
            if old and old.critical_in_file == spec.critical:
                spec = replace(spec, critical=None)
            if old is None or old.digest_in_file != said[spec.name][0]:
                moved.append(spec)
            else:
                kept += old.retired or old.differs_from(spec)
                if spec.critical is not None:
                    marked.append(spec)
        added, changed = self.store(moved, revive=True)
        self._mark_critical(marked)
        absent = {name: old for name, old in self.stored.items() if name not in said}
        gone = [name for name, old in absent.items() if old.digest_in_file]
        kept += sum(not (old.digest_in_file or old.retired) for old in absent.values())
        known = {name: (old.digest_in_file, old.critical_in_file) for name, old in self.stored.items()}
        said |= dict.fromkeys(gone, ("", None))
        with connection.cursor() as cursor:
            cursor.executemany(
                "UPDATE experiments_problem SET digest_in_file = %s, critical_in_file = %s"
                " WHERE problem_set_id = %s AND name = %s",
                [(*now, self.problem_set.pk, name) for name, now in said.items() if now != known.get(name)],
            )
        return added, changed, self.retire(gone), kept

    def retire(self, names: Iterable[str]) -> int:
        names = [name for name in names if not self.stored[name].retired]
        self._withdraw(names)
        self._update(names, retired=True)
        return len(names)

    def publish(self, unchecked: Experiment | None = None) -> None:
        """It is refused if an experiment could no longer run. `unchecked` is one that the caller goes on to check."""
        if self._has_changes:
            was = self.problem_set.edition
            editions = self.problem_set.editions
            editions[self._state_before] = self.problem_set.edition
            now = self._read()
            self.problem_set.edition = editions.setdefault(_state(now), self._edition)
            self.problem_set.save(update_fields=["edition", "editions"])
            for experiment_id in self.problem_set.experiments.order_by("pk").values_list("pk", flat=True):
                experiment = Experiment.objects.lock(experiment_id)
                if not experiment.archived and experiment != unchecked and _in_use(now) != _in_use(self.stored):
                    self._check_against(experiment, was)
                experiment.refresh_staleness()

    def _check_against(self, experiment: Experiment, earlier_edition: int) -> None:
        fault = _fault(experiment, specs_at(self.problem_set, self.problem_set.edition))
        if fault and (old_fault := _fault(experiment, specs_at(self.problem_set, earlier_edition))):
            # It couldn't run before either. Faults may be mended one at a time, but no new one may come in.
            fault = _fault(experiment, self._given) if self._given else ""
            fault = "" if fault == old_fault else fault
        if fault:
            raise InputError(f"The experiment {experiment} couldn't run after this change. {fault}")

    def _mark_critical(self, specs: Sequence[ProblemSpec]) -> None:
        for critical in (True, False):
            names = [spec.name for spec in specs if spec.critical == critical != self.stored[spec.name].critical]
            self._update(names, critical=critical)

    def _read(self) -> dict[str, Stored]:
        own = ("name", "retired", "critical", "seen_by_optimizer", "digest_in_file", "critical_in_file")
        present = ("revision_id", "revision__digest", "revision__category", "revision__split")
        return {row[0]: Stored(*row[1:]) for row in self._problems.values_list(*own, *present)}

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

    def _restore(self, specs: Sequence[ProblemSpec]) -> list[ProblemSpec]:
        """A problem that is put back as it was gets that revision again, with its trials. Returns the others."""
        wanted = {(spec.name, digest(spec.data), spec.category, spec.split) for spec in specs}
        found = {}
        for chunk in in_chunks([spec.name for spec in specs]):
            earlier = ProblemRevision.objects.filter(problem__in=self._problems.filter(name__in=chunk)).order_by(
                "number"
            )
            for row in earlier.values_list("problem__name", "digest", "category", "split", "pk"):
                if row[:4] in wanted:
                    found[row[0]] = row[4]
        for ids in in_chunks(list(found.values())):
            revisions = ProblemRevision.objects.filter(pk__in=ids)
            own = revisions.filter(problem=OuterRef("pk")).values("pk")
            Problem.objects.filter(pk__in=revisions.values("problem")).update(revision=Subquery(own))
            in_use = revisions.filter(problem__retired=False)
            insert_rows(
                Absence(restored_in=self._edition),
                ["revision_id", "removed_in"],
                list(in_use.values_list("pk", "removed_in")),
            )
            in_use.update(removed_in=None)
            self._has_changes = True
        return [spec for spec in specs if spec.name not in found]

    def _add_revisions(self, specs: Sequence[ProblemSpec]) -> None:
        if not specs:
            return
        counted = self._problems.annotate(last=Max("revisions__number", default=0))
        problems = {row[0]: row[1:] for row in counted.values_list("name", "pk", "retired", "last")}

        def row(spec: ProblemSpec) -> tuple[object, ...]:
            pk, retired, last = problems[spec.name]
            removed_in = self._edition if retired else None
            return pk, last + 1, spec.category, spec.split, json.dumps(spec.data), digest(spec.data), removed_in

        columns = ["problem_id", "number", "category", "split", "data", "digest", "removed_in"]
        insert_rows(ProblemRevision(added_in=self._edition), columns, map(row, specs))
        latest = ProblemRevision.objects.filter(problem=OuterRef("pk")).order_by("-number").values("pk")[:1]
        self._update([spec.name for spec in specs], revision=Subquery(latest))


def specs_at(problem_set: ProblemSet, edition: int) -> list[ProblemSpec]:
    columns = ("problem__name", "data", "category", "split", "problem__critical")
    return [ProblemSpec(*row) for row in problem_set.revisions_at(edition).values_list(*columns)]


def _fault(experiment: Experiment, problems: Sequence[ProblemSpec]) -> str:
    """Why its live version can't run on these problems, if it can't."""
    if not problems:
        return "Every problem would be retired."
    try:
        experiment.pipeline.check(experiment.live_version.spec, problems)
    except InputError as error:
        return str(error)
    return ""


def _in_use(stored: Mapping[str, Stored]) -> set[int]:
    return {problem.revision_id for problem in stored.values() if not problem.retired}


def _state(stored: Mapping[str, Stored]) -> str:
    """All of a set that a verdict rests on."""
    return digest(sorted((problem.revision_id, problem.critical) for problem in stored.values() if not problem.retired))


def _content(data: Mapping[str, Any]) -> str:
    """The same under another name or category."""
    return digest({column: value for column, value in data.items() if column not in ("id", "category")})
