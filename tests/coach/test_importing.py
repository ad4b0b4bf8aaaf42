import json
import os
from datetime import date
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from django.db import transaction

from coach.importing import import_paths
from coach.models import Session, Suggestion, Turn
from kibitzer_site.cli import main
from tests.coach.payloads import FOLDER, REJECTED, batch, call, edit, hook, miss, read, transcript
from tests.coach.reporting import send

pytestmark = pytest.mark.django_db
PUBLIC = Path(__file__).parents[3] / "shared" / "data"
TURNS = ["Go", [read(), read("b.py")], [miss()], [edit(result=REJECTED)], [miss()], [read()], [edit()]]
WHOLE = transcript(TURNS)


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "a.jsonl").write_bytes(content)
        return import_paths([tmp_path])

    return load


def stored():
    return (
        list(Session.objects.values("calls", "failed_edits")),
        list(Turn.objects.order_by("at").values("key", "calls")),
        list(Suggestion.objects.values("rule", "event", "delivery", "followed")),
    )


def test_replays_without_speaking_and_only_once(load):
    counts = load(WHOLE)
    assert (counts["sessions"], counts["tool_calls"], counts["failed_edits"]) == (1, 7, 2)
    assert counts["suggestions"]["failed-edits"] == 1
    assert Suggestion.objects.values_list("delivery", "followed").get() == ("observed", True)
    before, again = stored(), load(WHOLE)
    assert (again["tool_calls"], again["known_calls"], stored()) == (0, 7, before)


def test_a_file_cut_anywhere_and_then_grown_ends_as_the_whole(load):
    def outcome(*contents):
        with transaction.atomic():
            calls = sum(load(content)["tool_calls"] for content in contents)
            result = calls, stored()
            transaction.set_rollback(True)
        return result

    whole = outcome(WHOLE)
    ends = [position for position, byte in enumerate(WHOLE) if byte == 10]
    for end in ends[:-1]:
        assert outcome(WHOLE[: end + 30], WHOLE, WHOLE[: end + 1]) == whole


def test_a_turn_that_was_cut_between_its_results_counts_as_one(load):
    whole = transcript([[call("Grep"), call("Grep")] for _ in range(14)])
    load(b"".join(whole.splitlines(keepends=True)[:3]))
    assert load(whole)["suggestions"]["analysis-loop"] == 0
    assert Session.objects.get().call_count == 28


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n"),
        b'{"type": "summary"}\nnoise\n[]\n' + WHOLE + b'{"type": "new-kind", "sessionId": "one"}\n',
        WHOLE + WHOLE,
    ],
    ids=["windows", "unknown lines", "twice over"],
)
def test_the_same_session_in_another_form(load, content):
    assert load(content)["tool_calls"] == 7
    assert Suggestion.objects.count() == 1


def test_a_live_session_gains_only_the_turns_that_it_missed(load):
    for turn in TURNS[1:5]:
        send(batch(*turn))
    counts = load(WHOLE)
    assert (counts["tool_calls"], counts["known_calls"], Suggestion.objects.count()) == (2, 5, 1)


@pytest.mark.parametrize("heard", [slice(None), slice(2, 5)])
@pytest.mark.parametrize("model", ["", "claude-haiku-4-5"])
def test_a_transcript_corrects_the_family_that_hooks_gave(load, heard, model):
    for turn in TURNS[heard]:
        send(batch(*turn, model=model) if isinstance(turn, list) else hook("UserPromptSubmit", model=model))
    assert Suggestion.objects.get().family == ("haiku" if model else "other")
    load(WHOLE)
    assert Session.objects.get().calls == {"opus": 7}
    assert Suggestion.objects.values_list("family", "delivery").get() == ("opus", "spoken")


@pytest.mark.slow
def test_a_second_process_reads_as_the_first_would(tmp_path, monkeypatch):
    def outcome():
        with transaction.atomic():
            result = import_paths([tmp_path]) | {"projects": None}, stored()
            transaction.set_rollback(True)
        return result

    monkeypatch.setattr("coach.readers.batches.BATCH", 3)
    (tmp_path / "a.jsonl").write_bytes(WHOLE + b"noise")
    (tmp_path / "b.jsonl").write_text("{}")
    (tmp_path / "c.jsonl").write_bytes(transcript([[miss()], [miss()]], "two", day="2026-03-02"))
    alone = outcome()
    monkeypatch.setattr("coach.importing.BYTES_WORTH_A_PROCESS", 0)
    assert outcome() == alone and alone[0]["tool_calls"] == 9
    monkeypatch.setattr("coach.readers.batches.Transcript", lambda *_: os._exit(1))
    with pytest.raises(EOFError):
        import_paths([tmp_path])


def test_plan_mode_is_read_from_the_transcript(load):
    def searches():
        return [[call("Grep")] for _ in range(15)]

    turns = [[call("EnterPlanMode")], *searches(), [call("ExitPlanMode", REJECTED)], *searches()]
    assert load(transcript(turns))["suggestions"]["analysis-loop"] == 0
    assert load(transcript([*turns, [call("ExitPlanMode")], *searches()]))["suggestions"]["analysis-loop"] == 1


def test_the_command_skips_other_files_and_refuses_when_there_is_no_transcript(tmp_path):
    (tmp_path / "notes.jsonl").write_text('{"a": 1}')
    refused = CliRunner().invoke(main, ["coach", "import", str(tmp_path)])
    assert refused.exit_code == 2
    assert "notes.jsonl: no Claude Code or Codex session" in refused.stderr
    (tmp_path / "a.jsonl").write_bytes(WHOLE)
    counts = json.loads(CliRunner().invoke(main, ["coach", "import", str(tmp_path), "--json"]).stdout)
    assert (counts["tool_calls"], len(counts["skipped"])) == (7, 1)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public transcripts")
def test_public_transcripts():
    calls = suggestions = 0
    for name, expected in json.loads((PUBLIC / "expected.json").read_text()).items():
        counts = import_paths([PUBLIC / name])
        assert counts["tool_calls"] == expected["tool_calls"], name
        assert counts["failed_edits"] == expected["failed_edits"] - expected["rejected_edits"], name
        calls += counts["tool_calls"]
        suggestions += sum(counts["suggestions"].values())
    assert 0 < suggestions < 0.03 * calls


def test_one_hook_does_not_keep_a_transcript_from_being_watched_and_dated(load):
    send(hook("UserPromptSubmit"))
    send(batch(*TURNS[-1]))
    assert load(WHOLE)["suggestions"]["failed-edits"] == 1
    assert Session.objects.get().started_at.date() == Suggestion.objects.get().at.date() == date(2026, 3, 1)


@pytest.mark.parametrize("missed", [0, 1, 2, 4])
@pytest.mark.parametrize("size", [1, 400])
def test_an_episode_is_logged_once_however_much_of_it_the_hooks_missed(load, monkeypatch, missed, size):
    monkeypatch.setattr("coach.readers.batches.BATCH", size)
    turns = [[edit()] for _ in range(8)]
    for turn in turns[missed:]:
        send(batch(*turn))
    load(transcript(turns))
    suggestion = Suggestion.objects.get()
    assert (suggestion.delivery, suggestion.episode.count()) == ("spoken" if missed < 4 else "observed", 8)


def test_it_tells_what_would_have_been_said_from_how_often_the_pattern_shows(load):
    counts = load(transcript([[each] for _ in range(8) for each in (miss(), miss(), miss(), edit("notes.md"))]))
    assert (counts["suggestions"]["failed-edits"], counts["would_speak"]["failed-edits"]) == (8, 4)
    assert set(Suggestion.objects.values_list("delivery", flat=True)) == {"observed"}
    assert [send(batch(miss())) != "" for _ in range(2)] == [False, True]


def test_it_says_when_most_calls_are_not_understood(load):
    assert load(WHOLE)["warnings"] == []
    counts = load(transcript([[call("perform")], [call("perform")], [read()]], session="two"))
    assert "not understood (2 of 3, chiefly perform)" in counts["warnings"][0]


def test_a_subagent_that_is_imported_first_ends_in_its_sessions_project(load):
    load(transcript([[miss()], [miss()]], agentId="a1", cwd="/tmp/worktree"))
    load(WHOLE)
    assert set(Suggestion.objects.values_list("project__folder", "session__project__folder")) == {(FOLDER, FOLDER)}


def test_a_subagent_is_imported_without_loading_its_siblings(tmp_path):
    def sessions_loaded(agent):
        (tmp_path / agent).write_bytes(transcript([[read()]], agentId=agent))
        with patch.object(Session, "from_db", side_effect=Session.from_db) as loading:
            import_paths([tmp_path / agent])
        return loading.call_count

    counts = [sessions_loaded(f"a{number}") for number in range(6)]
    assert counts[-1] == counts[1] > 0
