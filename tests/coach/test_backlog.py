import json
import os
import random
import signal
import sqlite3
import time
from contextlib import closing, contextmanager
from urllib.request import Request

import pytest
from django.db import connection

from coach.live import LiveEvent, backlog
from coach.models import Session, Suggestion
from experiments.access.tokens import create_token
from tests.coach.payloads import batch, edit, hook, miss, read
from tests.coach.reporting import send
from tests.running_site import RunningSite, kibitzer

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL locks rows, not the database"),
]


@contextmanager
def another_writer(database=None):
    with closing(sqlite3.connect(database or connection.settings_dict["NAME"], isolation_level=None)) as other:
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


def catch_up():
    while backlog._waiting:
        time.sleep(0.01)


def test_a_long_lock_holds_no_request_and_the_backlog_has_a_limit(monkeypatch, client, admin_user):
    monkeypatch.setattr("coach.live.LONGEST", 2)
    monkeypatch.setattr("coach.live.PATIENCE_SECONDS", 0.01)
    headers = {"Authorization": f"Bearer {create_token(admin_user, 'agent', 'coach')}"}
    # The writer gives up on the lock at once, as it would after a minute.
    backlog._writer.submit(lambda: connection.cursor().execute("PRAGMA busy_timeout = 5")).result()
    with another_writer():
        answers = [
            client.post("/api/coach/claude-code", batch(miss()), "application/json", headers=headers) for _ in range(3)
        ]
    catch_up()
    backlog._writer.submit(lambda: connection.close()).result()
    assert [answer.status_code for answer in answers] == [200, 200, 503]
    assert answers[1].json() == {}
    assert Session.objects.get().call_count == 2
    assert Suggestion.objects.get().delivery == "observed"


def test_an_event_that_cannot_be_stored_takes_no_other_with_it(monkeypatch):
    send(batch(read()))
    bad, record = read(), LiveEvent.record
    with another_writer():
        for each in (read(), bad, read()):
            send(batch(each))
        monkeypatch.setattr(
            LiveEvent, "record", lambda self: record(None if self.event.id == bad["tool_use_id"] else self)
        )
    catch_up()
    assert Session.objects.get().call_count == 3


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_what_was_answered_is_stored_when_the_site_is_stopped(tmp_path, stop):
    env = os.environ | {"KIBITZER_HOME": str(tmp_path)}
    token = kibitzer("token", "agent", env=env).stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    database = next(tmp_path.glob("*.sqlite3"))
    with RunningSite(env, "--no-worker") as site:

        def post():
            body = json.dumps(batch(read())).encode()
            site.browser.open(Request(f"{site.url}/api/coach/claude-code", body, headers)).close()

        post()
        with another_writer(database):
            for _ in range(20):
                post()
            site.process.send_signal(stop)
            time.sleep(1)
        site.process.wait()
    with closing(sqlite3.connect(database)) as stored:
        assert stored.execute("SELECT calls FROM coach_session WHERE key = 'one'").fetchall() == [('{"haiku": 21}',)]


def test_the_connection_is_left_as_it_was():
    def pragmas():
        return [connection.cursor().execute(f"PRAGMA {name}").fetchone() for name in ("busy_timeout", "synchronous")]

    before = pragmas()
    send(batch(read()))
    assert pragmas() == before
