import gzip
import json
import sqlite3
from contextlib import closing
from itertools import permutations
from pathlib import Path

import pytest
from django.db import transaction

from coach.costs import costs_of
from coach.importing import import_paths
from coach.models import Recommendation, Session, Suggestion
from tests.coach.payloads import TURN_DOLLARS, USAGE, batch, edit, miss, read, transcript
from tests.coach.readers.test_codex import PATCH, ROLLOUT, counted, item
from tests.coach.reporting import send
from tests.running_site import kibitzer

pytestmark = pytest.mark.django_db
START = ["Go", [read()], [miss()], [miss()]]


def forked(parent, turns, session, **fields):
    return transcript(turns, session, USAGE, forkedFrom={"sessionId": parent}, **fields)


def with_long_ids(content):
    return content.replace(b"toolu_", b"toolu_01AbCdEfGhIjKlMnOp")


@pytest.fixture
def load(tmp_path):
    def load(*contents):
        calls = 0
        for content in contents:
            (tmp_path / "a.jsonl").write_bytes(content)
            calls += import_paths([tmp_path])["tool_calls"]
        return calls

    return load


@pytest.fixture
def in_every_order(load):
    """The log, which must be the same after each."""

    def log(files):
        with transaction.atomic():
            added = load(*files)
            assert load(*files) == 0
            sessions = {
                each.agent or each.key: (each.origin, each.call_count, each.failed_edits)
                for each in Session.objects.all()
            }
            firings = sorted(Suggestion.objects.values_list("session__key", "rule", "followed"), key=str)
            spent = {rule.rule: (rule.turns, round(rule.dollars / TURN_DOLLARS, 6)) for rule in costs_of(None).rules}
            transaction.set_rollback(True)
        assert added == sum(calls for _, calls, _ in sessions.values())
        return sessions, firings, spent

    def check(*files):
        first, *others = map(log, permutations(files))
        assert all(other == first for other in others)
        return first

    return check


def test_four_forks_are_one_session_with_seven_calls(load):
    forks = [forked("parent", [*START, [read(name)]], name) for name in "abcd"]
    assert load(*forks, transcript(START, "parent", USAGE)) == 7
    assert (Suggestion.objects.get().session.key, costs_of(None).sessions) == ("parent", 1)
    assert not Recommendation.objects.exists()


def test_a_fork_of_a_fork(in_every_order):
    longer = [*START, [miss()]]
    files = transcript(START, "z", USAGE), forked("z", longer, "y"), forked("y", [*longer, [read()]], "x")
    sessions, firings, spent = in_every_order(*map(with_long_ids, files))
    assert sessions == {"z": ("z", 3, 2), "y": ("z", 1, 1), "x": ("z", 1, 0)}
    assert (firings, spent) == ([("z", "failed-edits", None)], {"failed-edits": (3, 3)})


def test_forks_of_a_lost_session_that_each_complete_a_pattern(in_every_order):
    start = [[edit()] for _ in range(4)]
    sessions, firings, spent = in_every_order(*(forked("lost", [*start, [edit()]], name) for name in "ab"))
    assert sessions == {"a": ("a", 5, 0), "b": ("a", 1, 0)}
    assert (len(firings), spent) == (2, {"untested-edits": (6, 6)})


def test_a_fork_that_does_not_say_so_is_known_by_its_ids_and_times(in_every_order):
    files = transcript(START, "a", USAGE), transcript([*START, [read()]], "b", USAGE)
    sessions, firings, _ = in_every_order(*map(with_long_ids, files))
    assert (sessions, len(firings)) == ({"a": ("a", 3, 2), "b": ("a", 1, 0)}, 1)


def test_codex_dates_its_copies_anew(in_every_order):
    def rollout(id, turns, day, **meta):
        lines = [{"type": "session_meta", "payload": {"id": id, "cwd": "/p", **meta}}, ROLLOUT[1]]
        for turn in turns:
            lines += [item("custom_tool_call", f"call_{turn * 24}", name="apply_patch", input=PATCH)]
            lines += [item("custom_tool_call_output", f"call_{turn * 24}", output="Error"), counted(turn, 100)]
        return "\n".join(json.dumps(line | {"timestamp": f"2026-03-0{day}T00:00:00Z"}) for line in lines).encode()

    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "z"}}}
    sessions, firings, spent = in_every_order(
        rollout("z", "12", 1), rollout("a", "123", 2, forked_from_id="z"), rollout("b", "124", 3, source=spawned)
    )
    assert sessions == {"z": ("z", 2, 2), "a": ("z", 1, 1), "b": ("z", 1, 1)}
    assert (len(firings), spent["failed-edits"][0]) == (1, 4)


def test_unrelated_sessions_may_use_the_same_short_ids(load):
    assert load(*(transcript(START, name) for name in "abcde")) == 15
    assert Recommendation.objects.values_list("hits", "total").get() == (5, 5)


def test_a_fork_of_a_live_session_prices_its_turns(load):
    for turn in START[1:]:
        send(batch(*turn))
    assert load(forked("one", [*START, [read()]], "fork")) == 1
    assert Suggestion.objects.get().delivery == "spoken"
    assert costs_of(None).rules[0].dollars == pytest.approx(2 * TURN_DOLLARS)


def test_a_recommendation_is_withdrawn_when_its_sessions_turn_out_to_be_forks(load):
    for name in "abcde":
        for turn in (miss(), miss()):
            send(batch(turn, session_id=name))
    load(*(forked("lost", START, name) for name in "abcde"))
    assert Recommendation.objects.get().item.state == "stale"


@pytest.mark.slow
def test_forks_and_subagents_stored_by_the_first_release_are_counted_again(site_env):
    home = Path(site_env["KIBITZER_HOME"])
    home.mkdir()
    with closing(sqlite3.connect(home / "kibitzer.sqlite3")) as database:
        database.executescript(gzip.decompress((Path(__file__).parent / "forks-0.1.0.sql.gz").read_bytes()).decode())
        report = json.loads(kibitzer("coach", "report", "--json", env=site_env, check=True).stdout)
        calls = sum(sum(json.loads(row).values()) for (row,) in database.execute("SELECT calls FROM coach_session"))
        items = database.execute("SELECT subject, state FROM experiments_reviewitem ORDER BY 1").fetchall()
        [(started,)] = database.execute("SELECT started_at FROM coach_session WHERE key = 'hooked'")
        families = database.execute("SELECT DISTINCT family FROM coach_turn").fetchall()
    # Seven calls among the forks, two in each of five subagents, and three in the session that had sent a hook.
    assert (report["sessions"], report["rules"][0]["episodes"], calls) == (3, 6, 20)
    assert items == [("dev/project", "stale"), ("other/project", "stale")]
    assert started.startswith("2026-03-01") and ("opus",) in families
