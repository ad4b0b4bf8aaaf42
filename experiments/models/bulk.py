from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model
from django.db.models.expressions import RawSQL

T = TypeVar("T")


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


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`, with any number of ids. Django takes longer to prepare each as a parameter than the query takes."""
    return RawSQL(",".join(f"{pk:d}" for pk in ids) or "NULL", ())


def in_chunks(values: Sequence[T], size: int = 900) -> Iterator[Sequence[T]]:
    """A query takes only so many parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))
