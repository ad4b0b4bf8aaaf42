"""Renaming, archiving and deleting. `problems` has the same three commands, for sets."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report

if TYPE_CHECKING:
    from experiments.services.housekeeping import Kept


def commands_for(kind: str, find: Callable[[str], "Kept"]) -> list[click.Command]:
    @click.command("rename", help=f"Give the {kind} NAME another name.")
    @click.argument("name")
    @click.argument("new_name")
    @json_option
    def rename(name: str, new_name: str, as_json: bool) -> None:
        row = find(name)
        from experiments.services.housekeeping import change

        change(row, name=new_name)
        report({"name": row.name}, f"{name} is now called {row}.", as_json)

    @click.command("archive", help=f"Take the {kind} NAME off the lists, and keep its history.")
    @click.argument("name")
    @click.option("--restore", is_flag=True, help="Bring it back.")
    @json_option
    def archive(name: str, restore: bool, as_json: bool) -> None:
        row = find(name)
        from experiments.services.housekeeping import change

        change(row, archived=not restore)
        report({"name": name, "archived": not restore}, f"{name} is {'restored' if restore else 'archived'}.", as_json)

    @click.command("delete", help=f"Delete the {kind} NAME and its history, for good.")
    @click.argument("name")
    @click.option("--yes", is_flag=True, help="Don't ask first.")
    @json_option
    def delete(name: str, yes: bool, as_json: bool) -> None:
        row = find(name)
        from experiments.services import housekeeping

        everything = housekeeping.describe(row)
        if not (yes or (sys.stdin.isatty() and click.confirm(f"Delete {everything}, for good?", err=True))):
            raise InputError(f"Nothing was deleted. Add --yes to delete {everything}, for good.")
        housekeeping.delete(row)
        report({"deleted": name}, f"Deleted {everything}.", as_json)

    return [rename, archive, delete]


def _experiment(name: str) -> "Kept":
    bootstrap.setup()
    from experiments.services.experiments import get_experiment

    return get_experiment(name)


rename_command, archive_command, delete_command = commands_for("experiment", _experiment)
