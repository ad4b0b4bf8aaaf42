from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report
from kibitzer_site.commands.housekeeping import commands_for

if TYPE_CHECKING:
    from experiments.models import ProblemSet


@click.group("problems")
def command() -> None:
    """Import, list, rename, archive and delete problem sets."""


@command.command("import")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@click.option("--set", "set_name", required=True, metavar="NAME", help="The set to add to or update.")
@click.option("--keep-examples", is_flag=True, help="Leave HumanEval's examples in its docstrings.")
@click.option("--expected", metavar="COLUMN", help="The column that holds the right answer.")
@click.option("--pattern", metavar="REGEX", help="The part of that column which is the answer, as in '#### (.+)'.")
@click.option("--id", metavar="COLUMN", help="The column that names each case.")
@click.option("--category", metavar="COLUMN", help="The column that holds the category.")
@click.option("--split", metavar="COLUMN", help="The column that says train or held-out.")
@click.option("--messages", metavar="COLUMN", help="The column that holds a conversation.")
@click.option("--replace-rows", is_flag=True, help="Drop the columns of a case that the file doesn't have.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@json_option
def import_command(
    path: Path,
    set_name: str,
    keep_examples: bool,
    replace_rows: bool,
    dry_run: bool,
    as_json: bool,
    **named: str | None,
) -> None:
    """Add or update a problem set from a file.

    FILE may be CSV, Excel, JSON, JSON Lines or TOML, or the public HumanEval or MBPP set.
    """
    bootstrap.setup()
    from experiments.problems.columns import Columns
    from experiments.problems.files import read_problems
    from experiments.services.importing import import_file

    file = read_problems(path, keep_examples=keep_examples, columns=Columns.from_fields(**named))
    done = import_file(set_name, file, replace_rows=replace_rows, dry_run=dry_run)
    lines = [f"Skipped {skip.name}: {skip.reason}" for skip in done.skipped]
    if dry_run:
        lines += [f"{name}: new" for name in done.new]
        lines += [f"{d.problem}, {d.column}: {_brief(d.before)} → {_brief(d.after)}" for d in done.differences]
    counts = f"{done.imported:,} into {set_name}: {done.added:,} new, {done.changed:,} changed."
    lines.append(f"Nothing was changed. This would import {counts}" if dry_run else f"Imported {counts}")
    if done.made_stale:
        lines.append(f"This makes {done.made_stale:,} of the iterations that await a decision stale.")
    report(asdict(done), "\n".join(lines), as_json)


def _brief(text: str | None) -> str:
    return "no such column" if text is None else repr(text if len(text) <= 60 else f"{text[:60]}…")


@command.command("list")
@click.option("--archived", is_flag=True, help="List the archived sets instead.")
@json_option
def list_command(archived: bool, as_json: bool) -> None:
    """List the problem sets."""
    bootstrap.setup()
    from django.db.models import Count, Q

    from experiments.models import ProblemSet

    counted = ProblemSet.objects.annotate(size=Count("problems", filter=Q(problems__retired=False)))
    sets = list(counted.filter(archived=archived).order_by("name").values("name", "kind", "size"))
    text = "\n".join(f"{each['name']}: {each['size']:,} {each['kind']}" for each in sets)
    report({"sets": sets}, text or f"There are no {'archived ' if archived else ''}problem sets.", as_json)


def _problem_set(name: str) -> "ProblemSet":
    bootstrap.setup()
    from experiments.services.experiments import get_problem_set

    return get_problem_set(name)


for shared in commands_for("problem set", _problem_set):
    command.add_command(shared)
