import random
import sqlite3
from contextlib import closing, contextmanager

import pytest
from django.db import connection

from coach.models import Session, Suggestion
from tests.coach.payloads import batch, edit, hook, miss, read
from tests.coach.reporting import send

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL locks rows, not the database"),
]


@contextmanager
def another_writer():
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_an_agent_is_answered_while_another_process_writes_and_the_log_says_what_it_was_told(monkeypatch):
    lots = iter([0.9, 0.1])
    monkeypatch.setattr("coach.coaching.SPOKEN_BEFORE_LOTS", 0)
    monkeypatch.setattr(random, "random", lambda: next(lots))
    stored, waiting = batch(miss()), batch(miss())
    send(stored)
    with another_writer():
        turns = [stored, waiting, waiting, *map(batch, (read(), edit(), miss(), miss()))]
        assert [bool(send(turn)) for turn in turns] == [False, True, False, False, False, False, False]
        assert Session.objects.get().call_count == 1
    # The first event of a session is answered only when it is stored, and so after all before it.
    send(hook("UserPromptSubmit", session_id="two"))
    assert Session.objects.get(key="one").call_count == 6
    logged = Suggestion.objects.order_by("id").values_list("delivery", "followed")
    assert list(logged) == [("spoken", True), ("withheld", None)]


def test_the_connection_is_left_as_it_was():
    def pragmas():
        return [connection.cursor().execute(f"PRAGMA {name}").fetchone() for name in ("busy_timeout", "synchronous")]

    before = pragmas()
    send(batch(read()))
    assert pragmas() == before
