"""The state of a row as a person saw it, so that their action is refused if it has moved on.

A model says what matters in `seen_state()`: each key is the sentence to show when its value has changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import singledispatch
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Model

from experiments.digest import digest
from experiments.errors import Conflict, InputError

MOST_STAMPS = 100
_expected: ContextVar[dict[str, type[Model]] | None] = ContextVar("expected", default=None)


@singledispatch
def state_of(row: Any) -> dict[str, Any]:
    """Register here for a model that isn't ours."""
    state: dict[str, Any] = row.seen_state()
    return state


def stamp(row: Model) -> str:
    """The row's name, and a digest of each part of its state."""
    return ":".join([row._meta.label_lower, str(row.pk), *map(_short, state_of(row).values())])


def _short(value: object) -> str:
    return digest(value)[:10]


@contextmanager
def expecting() -> Iterator[None]:
    """Around one request."""
    token = _expected.set({})
    try:
        yield
    finally:
        _expected.reset(token)


def expect(*stamps: str) -> None:
    """Check them now, and have them checked again under the lock that the action takes."""
    if len(stamps) > MOST_STAMPS:
        raise InputError(f"An action can name the state of {MOST_STAMPS} things at most.")
    checked = {seen: _check(seen) for seen in stamps}
    if (expected := _expected.get()) is not None:
        expected.update(checked)


def check_seen(*models: type[Model]) -> None:
    """Call it on taking the lock that covers these models. Each is checked once, since the action then changes it."""
    expected = _expected.get() or {}
    for seen in [seen for seen, model in expected.items() if model in models]:
        del expected[seen]
        _check(seen)


def _check(seen: str) -> type[Model]:
    try:
        label, pk, *parts = seen.split(":")
        model = apps.get_model(label)
        if not hasattr(model, "seen_state") and model not in state_of.registry:
            raise LookupError
        row = model._default_manager.filter(pk=pk).first()
    except (LookupError, ValueError, ValidationError):
        raise InputError("That is not a value of `seen` that Kibitzer gave out.") from None
    state = state_of(row) if row else {"It has been deleted.": None}
    changes = [change for at, (change, value) in enumerate(state.items()) if parts[at : at + 1] != [_short(value)]]
    if changes:
        raise Conflict(f"Nothing was done, because things have changed since you looked. {' '.join(changes)}")
    return model
