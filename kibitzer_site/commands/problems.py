from dataclasses import asdict
from pathlib import Path

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.group("problems")
def command() -> None:
    """Import and list problem sets."""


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
@json_option
def import_command(path: Path, set_name: str, keep_examples: bool, as_json: bool, **named: str | None) -> None:
    """Add or update a problem set from a file.

    FILE may be CSV, Excel, JSON, JSON Lines or TOML, or the public HumanEval or MBPP set.
    """
    bootstrap.setup()
    from experiments.problems.columns import Columns
    from experiments.problems.files import read_problems
    from experiments.services.problems import import_problems

    done = import_problems(
        set_name, read_problems(path, keep_examples=keep_examples, columns=Columns.from_fields(**named))
    )
    data = {"imported": done.imported, "added": done.added, "changed": done.changed}
    lines = [f"Skipped {skip.name}: {skip.reason}" for skip in done.skipped]
    lines.append(f"Imported {done.imported:,} into {done.problem_set}: {done.added:,} new, {done.changed:,} changed.")
    report(data | {"skipped": [asdict(skip) for skip in done.skipped]}, "\n".join(lines), as_json)


@command.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the problem sets."""
    bootstrap.setup()
    from django.db.models import Count, Q

    from experiments.models import ProblemSet

    counted = ProblemSet.objects.annotate(size=Count("problems", filter=Q(problems__retired=False)))
    sets = list(counted.order_by("name").values("name", "kind", "size"))
    text = "\n".join(f"{each['name']}: {each['size']:,} {each['kind']}" for each in sets)
    report({"sets": sets}, text or "There are no problem sets yet.", as_json)
