from collections.abc import Iterator
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click
import orjson

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report

if TYPE_CHECKING:
    from coach.costs import Costs, Spent

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
WEEKS = 5


@click.group("coach")
def command() -> None:
    """Watch coding agents at work, live or from their transcripts."""


@command.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default=".")
@click.option("--url", help="The site's address. By default, where `kibitzer serve` last listened.")
@click.option("--token", help="A token with the scope coach, for a site on another machine.")
@json_option
def install(folder: Path, url: str | None, token: str | None, as_json: bool) -> None:
    """Add the coach's hooks to DIR/.claude/settings.local.json."""
    bootstrap.setup()
    from django.conf import settings

    from coach import install as installer

    result = installer.install(folder, url or settings.KIBITZER_URL, token)
    _print(
        result,
        as_json,
        f"The coach's hooks are in {result['settings']}, which git ignores.",
        f"Special tools found: {', '.join(result['tools']) or 'none'}.",
        f"New Claude Code sessions there report to {result['url']}/coach/ while `kibitzer serve` runs.",
    )


@command.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default=".")
@json_option
def uninstall(folder: Path, as_json: bool) -> None:
    """Take the hooks out again, and revoke their token."""
    bootstrap.setup()
    from coach import install as installer

    result = installer.uninstall(folder)
    _print(result, as_json, f"{'Removed the' if result['removed'] else 'Found no'} hooks in {result['settings']}.")


@command.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@json_option
def import_(paths: tuple[Path, ...], as_json: bool) -> None:
    """Read past sessions, and say what their habits cost.

    Each PATH is a Claude Code or Codex transcript, or a folder of them. Without one, this reads ~/.claude/projects and
    ~/.codex/sessions. It is safe to repeat.
    """
    bootstrap.setup()
    from coach.catching_up import clients_folders
    from coach.costs import costs_of
    from coach.importing import import_paths
    from coach.models import Project

    counts = import_paths(paths or clients_folders())
    costs = costs_of(Project.objects.filter(pk__in=counts["projects"]))
    _print(counts | {"costs": _as_data(costs)}, as_json, *_imported(counts), "", *_ranked(costs))


@command.command("report")
@click.argument("folder", metavar="[DIR]", type=click.Path(resolve_path=True, path_type=Path), required=False)
@json_option
def report_(folder: Path | None, as_json: bool) -> None:
    """Say what each pattern has cost in past sessions.

    It covers the projects in DIR, or all of them. It first imports what is new in ~/.claude/projects and
    ~/.codex/sessions. DIR may also be a folder of transcripts.
    """
    bootstrap.setup()
    from coach.catching_up import catch_up
    from coach.costs import costs_of

    log = catch_up(folder)
    costs = costs_of(log.projects)
    opening = list(_imported(log.imported)) if log.imported else []
    if log.left_out:
        opening.append(f"Transcripts of other projects, which `kibitzer coach import` would add: {log.left_out:,}.")
    result = _as_data(costs) | {"imported": log.imported, "left_out": log.left_out}
    _print(result, as_json, *opening, *([""] if opening else []), *_ranked(costs))


@command.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default=".")
@click.option("--family", type=click.Choice(["haiku", "sonnet", "opus", "other"]), required=True)
@json_option
def principle(folder: Path, family: str, as_json: bool) -> None:
    """Print DIR's approved principle, for CLAUDE.md or AGENTS.md."""
    bootstrap.setup()
    from coach.models import Principle, Project
    from coach.readers.loose import label
    from experiments.errors import InputError

    project = Project.objects.filter(kind=Project.Kind.REAL, folder=label(str(folder), 500)).first()
    if not project:
        raise InputError(f"The coach knows no project in {folder}. Run `kibitzer coach install` there.")
    text = Principle.of(project, family).text
    _print({"principle": text}, as_json, *text.splitlines())


def _imported(counts: dict[str, Any]) -> Iterator[str]:
    from coach.importing import describe, describe_skipped

    yield from describe_skipped(counts)
    yield f"Imported what was new. {describe(counts)}"
    yield from counts["warnings"]


def _ranked(costs: "Costs") -> Iterator[str]:
    from django.conf import settings

    from experiments.templatetags.kibitzer import money

    def amount(spent: "Spent") -> str:
        return f"{spent.turns:,} turns" if spent.turns and spent.dollars is None else money(spent.dollars)

    in_all = "" if costs.dollars is None else f", whose turns cost {money(costs.dollars)} in all"
    sessions = f"{costs.sessions:,} session{'' if costs.sessions == 1 else 's'}{in_all}"
    if not costs.sessions:
        yield "The coach has no session yet. Name your transcripts with `kibitzer coach import PATH`."
        return
    if not costs.rules:
        yield fill(f"The coach found no pattern in {sessions}. {costs.caveat}", 100)
        return
    yield f"What each pattern cost in {sessions}:"
    yield f"{'':<28}{'cost':>12}{'turns':>9}{'episodes':>10}{'would speak':>13}"
    for rule in costs.rules:
        turns = f"{rule.turns:,}" if rule.turns else "unknown"
        yield f"{rule.title:<28}{money(rule.dollars):>12}{turns:>9}{rule.episodes:>10,}{rule.would_speak:>13,}"
    yield ""
    yield f"{'In the week of':<28}" + "".join(f"{monday!s:>12}" for monday in costs.weeks[-WEEKS:])
    for rule in costs.rules:
        yield f"{rule.title:<28}" + "".join(
            f"{amount(each) if each.turns else '-':>12}" for each in rule.weeks[-WEEKS:]
        )
    dearest = costs.rules[0]
    yield from ("", "Against the first of these, add this line to CLAUDE.md or AGENTS.md:", f"  {dearest.line}", "")
    yield "Its worst episodes, which open while `kibitzer serve` runs:"
    yield from (f"{amount(each):>10}  {settings.KIBITZER_URL}{each.url}" for each in dearest.worst)
    yield from (
        "",
        fill(f"{costs.method} {costs.caveat}", 100),
        f"There is more at {settings.KIBITZER_URL}/coach/costs/.",
    )


def _as_data(costs: "Costs") -> dict[str, Any]:
    data: dict[str, Any] = orjson.loads(orjson.dumps(costs))
    return data


def _print(result: dict[str, Any], as_json: bool, *lines: str) -> None:
    report(result, "\n".join(lines), as_json)
