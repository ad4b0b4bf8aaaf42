"""Renaming, archiving and deleting experiments and problem sets."""

from collections.abc import Collection

from django.db import IntegrityError, connection, transaction
from django.db.models import ForeignObjectRel, Model, Q, QuerySet

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, ProblemSet, ReviewItem
from experiments.models.bulk import in_chunks
from experiments.models.seen import check_seen
from experiments.services.experiments import check_new_name
from experiments.services.problems import BUILTIN, checked_set_name

Kept = Experiment | ProblemSet


@transaction.atomic
def change(row: Kept, *, name: str | None = None, archived: bool | None = None) -> None:
    """What is archived leaves the lists and the queue, and keeps its history and its address."""
    _lock(row)
    if isinstance(row, ProblemSet) and row.name == BUILTIN:
        raise InputError("The built-in set can't be renamed or archived.")
    if archived is not None and archived != row.archived:
        if archived:
            _check_idle(row, users_that_count=Q(archived=False))
        elif isinstance(row, Experiment):
            ProblemSet.objects.filter(pk=row.problem_set_id).update(archived=False)
        row.archived = archived
    if name is not None and name != row.name:
        if isinstance(row, Experiment):
            _rename_experiment(row, name)
        else:
            _rename_set(row, name)
    try:
        row.save(update_fields=["name", "archived"])
    except IntegrityError:
        raise Conflict(f"The name {row.name} is taken.", field="name") from None


@transaction.atomic
def delete(row: Kept) -> None:
    """For good, with all that belongs to it. An experiment's set stays, since another may use it."""
    _lock(row)
    _check_idle(row, users_that_count=Q())
    items = list(_items(row).values_list("pk", flat=True)) if isinstance(row, Experiment) else []
    _erase(type(row).objects.filter(pk=row.pk))
    for chunk in in_chunks(items):
        _erase(ReviewItem.objects.filter(pk__in=chunk))


def _holdings(row: Kept) -> dict[str, int]:
    """What deleting it would destroy, by the word for one of them."""
    if isinstance(row, ProblemSet):
        return {"problem": row.problems.count()}
    iterations = row.iterations.exclude(item=None)
    return {"version": row.versions.count(), "iteration": iterations.count(), "trial": row.trials.count()}


def describe(row: Kept) -> str:
    counts = [f"{count:,} {word}{'' if count == 1 else 's'}" for word, count in _holdings(row).items()]
    return f"{row} with its {' and '.join(filter(None, [', '.join(counts[:-1]), counts[-1]]))}"


def _lock(row: Kept) -> None:
    if isinstance(row, Experiment):
        ProblemSet.objects.select_for_update(no_key=True).get(pk=row.problem_set_id)
    # A full lock, which also keeps new rows from pointing to it.
    if not type(row).objects.select_for_update().filter(pk=row.pk).exists():
        raise Conflict(f"{row} has been deleted.")
    check_seen(type(row))
    row.refresh_from_db()


def _check_idle(row: Kept, users_that_count: Q) -> None:
    if isinstance(row, Experiment):
        if work := row.work.filter(Q(pk__in=row.work.unfinished()) | Q(leases__isnull=False)).first():
            raise Conflict(f"Work {work.pk} of {row} is not over. Let it finish or cancel it, then try again.")
    elif users := list(row.experiments.filter(users_that_count).order_by("name").values_list("name", flat=True)):
        raise Conflict(f"The set {row} is used by {', '.join(users)}. Do the same to each experiment first.")


def _rename_experiment(experiment: Experiment, name: str) -> None:
    check_new_name(name)
    items, old_address = _items(experiment), experiment.get_absolute_url()
    experiment.name = name
    items.update(subject=name)
    items.filter(url=old_address).update(url=experiment.get_absolute_url())


def _rename_set(problem_set: ProblemSet, name: str) -> None:
    name = checked_set_name(name)
    if name == BUILTIN:
        raise InputError(f"The name {BUILTIN} belongs to the built-in set.", field="name")
    problem_set.name = name


def _items(experiment: Experiment) -> QuerySet[ReviewItem]:
    of_iterations, of_rollbacks = experiment.iterations.values("item"), experiment.activations.values("decision__item")
    return ReviewItem.objects.filter(Q(pk__in=of_iterations) | Q(pk__in=of_rollbacks))


def _erase(rows: QuerySet[Model], above: Collection[type[Model]] = ()) -> None:
    """Delete the rows and all that point to them. Django's own would load each, and our tables forbid it.

    Foreign keys are checked at the commit, so rows that point to each other may go in any order.
    """
    meta = rows.model._meta
    if not rows.exists():
        return
    if meta.app_label != Experiment._meta.app_label:
        raise Conflict(f"It can be archived but not deleted, because the {meta.app_label} needs it for: {rows[0]}.")
    above = {*above, rows.model}
    for relation in meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel) and not relation.many_to_many and relation.related_model not in above:
            _erase(relation.field.model._base_manager.filter(**{f"{relation.field.name}__in": rows}), above)
    chosen, values = rows.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {meta.db_table} WHERE {meta.pk.column} IN ({chosen})", values)
