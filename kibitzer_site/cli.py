"""The `kibitzer` command: finds the commands, and turns what stops one into a message and an exit status."""

import errno
import json
import pkgutil
import re
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from experiments.errors import InputError
from kibitzer_site import commands

BAD_INPUT = 2
CRASHED = 70
PAUSED = 75
INTERRUPTED = 130

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
DISK_FULL = "The disk is full. What was saved is intact: free some space, then run `kibitzer resume`."


def command_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return command_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in command_names():
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["kibitzer.json"] = "--json" in args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _stop(ctx, str(error), BAD_INPUT)
        except click.ClickException as error:
            if ctx.meta["kibitzer.json"]:
                _stop(ctx, error.format_message(), BAD_INPUT)
            error.exit_code = BAD_INPUT  # click's own 1 would read as a verdict.
            raise
        except (KeyboardInterrupt, click.Abort):
            _stop(ctx, "Interrupted.", INTERRUPTED)
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if explained := _explain(error):
                _stop(ctx, *explained)
            sys.excepthook(type(error), error, error.__traceback__)
            _stop(ctx, f"Kibitzer crashed: {error!r}", CRASHED)


def _explain(error: Exception) -> tuple[str, int] | None:
    """A message and a status for a fault of the machine, as opposed to a fault of ours."""
    from django.db import DatabaseError, InterfaceError, OperationalError

    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL, PAUSED
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}.", BAD_INPUT
    if isinstance(error, OperationalError) and re.search("disk is full|No space left", str(error)):
        return DISK_FULL, PAUSED
    if isinstance(error, OperationalError | InterfaceError):
        return f"The database can't be used: {error}\nOnce it is back, run `kibitzer resume` or try again.", PAUSED
    if type(error) is DatabaseError:
        return f"The database is damaged: {error}. Restore it from a backup.", BAD_INPUT
    return None


def _stop(ctx: click.Context, message: str, status: int) -> NoReturn:
    click.echo(f"Error: {CONTROL_CHARACTERS.sub('�', message)}", err=True)
    if ctx.meta["kibitzer.json"]:
        click.echo(json.dumps({"error": message}))
    ctx.exit(status)


@click.group("kibitzer", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kibitzer-site", message="kibitzer %(version)s")
def main() -> None:
    """Code review for prompt changes. Start with `kibitzer serve`."""
