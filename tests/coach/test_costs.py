import json
from datetime import date

import pytest
from click.testing import CliRunner

from coach.costs import costs_of, price_of
from coach.events import Tokens
from coach.importing import import_paths
from coach.models import Project, Recommendation
from experiments.providers.prices import listed_tariff
from experiments.providers.usage import Usage
from experiments.services.review import decide
from kibitzer_site.cli import main
from tests.coach.payloads import FOLDER, TURN_DOLLARS, USAGE, bash, call, edit, miss, read, transcript
from tests.coach.reporting import failing_session

pytestmark = pytest.mark.django_db


def wasteful():
    """Four turns of reading one file each, two of failed edits, and three that are in no pattern."""
    return [
        "Go",
        *([read(name)] for name in "abcd"),
        [miss(), call("Grep")],
        [read()],
        [miss()],
        [edit()],
        [bash("tox")],
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "projects").mkdir()
    return tmp_path / "projects"


def write(folder, name, turns=None, **fields):
    (folder / f"{name}.jsonl").write_bytes(transcript(turns or wasteful(), name, USAGE, **fields))


def run(*arguments):
    return CliRunner().invoke(main, ["coach", *map(str, arguments)])


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-haiku-4-5-20251001", "gpt-5.5"])
@pytest.mark.parametrize("read", [0, 150_123, 199_400, 199_401, 271_400, 271_401])
def test_a_turn_costs_what_the_price_list_says(model, read):
    listed = listed_tariff(model, "").cost(Usage(read + 600, 70, read, 500, 300))
    assert price_of(model, Tokens(100, read, 200, 300, 70)) == pytest.approx(listed)


def test_patterns_are_ranked_by_the_turns_spent_in_them_week_by_week(folder):
    write(folder, "early", day="2026-03-01")
    write(folder, "late", [[miss()] for _ in range(3)], day="2026-03-10")
    import_paths([folder])
    costs = costs_of(None)
    assert [(rule.rule, rule.turns, rule.episodes) for rule in costs.rules] == [
        ("failed-edits", 5, 2),
        ("sequential-reads", 4, 1),
    ]
    failures = costs.rules[0]
    assert (failures.dollars, costs.dollars) == pytest.approx((5 * TURN_DOLLARS, 12 * TURN_DOLLARS))
    assert [episode.turns for episode in failures.worst] == [3, 2]
    assert ([week.turns for week in failures.weeks], costs.weeks[0]) == ([2, 3], date(2026, 2, 23))


def test_a_reply_counts_once_with_the_output_of_its_last_line(folder):
    lines = [json.loads(line) for line in transcript([[miss(), miss()]], usage=USAGE).splitlines()]
    lines[0]["message"]["usage"]["output_tokens"] = 1
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    import_paths([folder])
    assert costs_of(None).rules[0].dollars == pytest.approx(TURN_DOLLARS)


def test_a_reply_counts_once_though_the_user_speaks_in_the_middle_of_it(folder):
    first, second, *results = transcript([[miss(), miss()]], usage=USAGE).splitlines(keepends=True)
    (folder / "a.jsonl").write_bytes(b"".join([first, results[0], transcript(["Wait"]), second, results[1]]))
    import_paths([folder])
    assert costs_of(None).dollars == pytest.approx(TURN_DOLLARS)


def test_the_total_says_what_it_lacks_though_no_pattern_does(folder):
    write(folder, "priced", ["Go", [read()]])
    assert "without a price" not in run("import").stdout
    (folder / "a.jsonl").write_bytes(transcript(["Go", [read()]], usage=USAGE).replace(b"claude-opus", b"own"))
    assert "without a price" in " ".join(run("import").stdout.split())


def test_turns_without_a_price_are_counted_and_never_free(folder):
    failing_session("live")
    (folder / "a.jsonl").write_bytes(transcript([[miss()], [miss()]], usage=USAGE).replace(b"claude-opus", b"own"))
    import_paths([folder])
    costs = costs_of(None)
    assert (costs.rules[0].turns, costs.rules[0].unpriced_turns, costs.rules[0].dollars) == (4, 4, None)
    assert "without a price" in costs.caveat


def test_one_command_gives_a_newcomer_the_dearest_habit_and_its_line(folder):
    assert "no session yet" in run("report").stdout
    write(folder, "one")
    write(folder, "two", cwd="/elsewhere")
    told = run("report", FOLDER).stdout
    assert "read them all in one turn" in told
    assert told.index("$0.40") < told.index("$0.20")
    assert Project.objects.get().folder == FOLDER
    assert "read them all in one turn" in run("import").stdout
    for scope in ([], [folder]):
        assert json.loads(run("report", *scope, "--json").stdout)["rules"][0]["turns"] == 8
    assert "Found no session in /nowhere" in run("report", "/nowhere").stderr


def test_pages_and_the_api_show_the_cost_before_and_after_an_approval(folder, reviewer, reviewer_client):
    for name in "abcde":
        write(folder, name, [[miss()], [miss()]])
    import_paths([folder])
    recommendation = Recommendation.objects.get()
    assert "10 turns spent in the pattern cost $1.00" in recommendation.item.summary
    worst = reviewer_client.get("/api/coach/costs").json()["rules"][0]["worst"][0]["url"]
    assert worst in reviewer_client.get(recommendation.project.get_absolute_url()).text
    assert reviewer_client.get(worst).text.count('class="episode"') == 2
    decide(recommendation.item, reviewer, approve=True)
    write(folder, "calm", [[read()]], day="2999-01-01")
    write(folder, "later", [[miss()] for _ in range(3)], day="2999-01-01")
    import_paths([folder])
    page = reviewer_client.get(recommendation.get_absolute_url()).text
    assert "$1.00<small>10 turns in 5 sessions; $0.20 a session" in page
    assert "$0.30<small>3 turns in 2 sessions; $0.15 a session" in page


def test_a_first_report_on_a_log_that_has_projects_reads_only_theirs(folder):
    failing_session("live")
    write(folder, "one")
    write(folder, "private", cwd="/elsewhere")
    report = json.loads(run("report", "--json").stdout)
    assert (report["sessions"], report["dollars"]) == (2, pytest.approx(9 * TURN_DOLLARS))
    assert Project.objects.get().folder == FOLDER
    assert "other projects, which `kibitzer coach import` would add: 1." in run("report").stdout


@pytest.mark.parametrize("scope", ["all", "project", "transcripts"])
def test_a_later_report_reads_what_is_new_and_nothing_else(folder, tmp_path, scope):
    def report():
        given = {"all": [], "project": ["/home"], "transcripts": [folder]}[scope]
        found = json.loads(run("report", *given, "--json").stdout)
        imported = found["imported"] or {}
        return found["sessions"], found["rules"][0]["turns"], imported.get("tool_calls"), imported.get("known_calls")

    if scope == "transcripts":
        (folder := tmp_path / "kept").mkdir()
    (folder / "notes.jsonl").write_text("{}")
    failures = [[miss()] for _ in range(3)]
    write(folder, "one", failures[:2])
    assert report() == (1, 2, 2, 0)
    assert report() == (1, 2, None, None)
    write(folder, "two", [[miss()], [miss()]], cwd="/home/dev/another")
    assert report() == (2, 4, 2, 0)
    write(folder, "one", failures)
    assert report() == (2, 5, 1, 2)


def test_many_turns_without_a_price_rank_above_a_few_that_have_one(folder):
    write(folder, "priced", [[miss()], [miss()], *([read(name)] for name in "abc")])
    (folder / "a.jsonl").write_bytes(transcript([[miss()] for _ in range(4)]))
    (folder / "b.jsonl").write_bytes(transcript([[edit()] for _ in range(40)], "b"))
    import_paths([folder])
    rules = costs_of(None).rules
    assert [(rule.rule, rule.turns) for rule in rules] == [
        ("untested-edits", 40),
        ("failed-edits", 6),
        ("sequential-reads", 3),
    ]
    assert (rules[0].dollars, [episode.turns for episode in rules[1].worst]) == (None, [4, 2])


def test_a_recommendation_says_which_turns_its_cost_lacks(folder):
    for name in "abcd":
        write(folder, name, [[miss()], [miss()]])
    (folder / "e.jsonl").write_bytes(transcript([[miss()], [miss()]]))
    import_paths([folder])
    assert "cost $0.80, leaving out 2 without a price." in Recommendation.objects.get().item.summary


def test_a_report_reads_archived_sessions_and_names_few_of_the_other_files(folder):
    (archive := folder.with_name("archived_sessions")).mkdir()
    write(archive, "one")
    for number in range(20):
        (folder / f"{number}.jsonl").touch()
    told = run("report").stdout
    assert told.count("Skipped") == 5 and "Other files skipped: 15." in told and "in 1 session," in told
