from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

T = TypeVar("T")
M = TypeVar("M", bound=Model)


def insert_rows(shared: Model, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Like `bulk_create` at a tenth of its cost. Rows hold plain values for `columns`; `shared` gives the rest."""
    meta = shared._meta
    others = [field for field in meta.concrete_fields if not field.primary_key and field.attname not in columns]
    values = [field.get_db_prep_save(field.pre_save(shared, add=True), connection) for field in others]
    names = [connection.ops.quote_name(name) for name in (*columns, *(field.attname for field in others))]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {meta.db_table} ({', '.join(names)}) VALUES ({', '.join(['%s'] * len(names))})",
            ((*row, *values) for row in rows),  # type: ignore[arg-type]
        )


def update_row(row: Model, values: Mapping[str, Any]) -> None:
    """Like `update` on that row alone, at a quarter of its cost. The instance stays as it is."""
    if not values:
        return
    fields: list[Any] = [row._meta.get_field(name) for name in values]
    changes = ", ".join(f"{connection.ops.quote_name(field.column)} = %s" for field in fields)
    plain = [field.get_db_prep_save(value, connection) for field, value in zip(fields, values.values(), strict=True)]
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {row._meta.db_table} SET {changes} WHERE id = %s", [*plain, row.pk])


class CompiledQuery(Generic[M]):
    """A query that one thread runs again and again. Django takes longer to write its SQL than that takes to run."""

    def __init__(self, query: QuerySet[M, Any]) -> None:
        self._model, self._annotations = query.model, list(query.query.annotation_select)
        self._compiler: Any = query.query.get_compiler(query.db)
        self._sql = self._compiler.as_sql()
        self._converters = self._compiler.get_converters([column[0] for column in self._compiler.select])

    def rows(self, *last: int) -> list[Any]:
        """`last` takes the place of the values in the query's last filters."""
        sql, values = self._sql
        with connection.cursor() as cursor:
            cursor.execute(sql, (*values[: len(values) - len(last)], *last))
            return list(self._compiler.apply_converters(cursor.fetchall(), self._converters))

    def instances(self) -> list[M]:
        names, found = [field.attname for field in self._model._meta.concrete_fields], []
        for row in self.rows():
            found.append(self._model.from_db(self._compiler.using, names, row[: len(names)]))
            vars(found[-1]).update(zip(self._annotations, row[len(names) :], strict=True))
        return found


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`, with any number of ids. Django takes longer to prepare each as a parameter than the query takes."""
    return RawSQL(",".join(f"{pk:d}" for pk in ids) or "NULL", ())


def in_chunks(values: Sequence[T], size: int = 900) -> Iterator[Sequence[T]]:
    """A query takes only so many parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))
