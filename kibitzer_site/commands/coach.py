from pathlib import Path
from typing import Any

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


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
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@json_option
def import_(paths: tuple[Path, ...], as_json: bool) -> None:
    """Replay Claude Code and Codex transcripts, files or folders, through the rules."""
    bootstrap.setup()
    from django.conf import settings

    from coach.importing import describe, import_paths
    from coach.rules import RULES

    counts = import_paths(paths)
    _print(
        counts,
        as_json,
        *(f"Skipped {item['name']}: {item['reason']}." for item in counts["skipped"]),
        describe(counts),
        *(f"{count:>7,}  {RULES[name].title}" for name, count in counts["suggestions"].items() if count),
        f"See them at {settings.KIBITZER_URL}/coach/ with `kibitzer serve`.",
    )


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


def _print(result: dict[str, Any], as_json: bool, *lines: str) -> None:
    report(result, "\n".join(lines), as_json)
