"""The `kibitzer` command: finds the commands, and turns what stops one into a message and an exit status."""

import json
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

GOING_ON = "Once that is mended, try again. `kibitzer resume` finishes work that was cut off."
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def command_names() -> list[str]:
    return sorted(commands.MODULE_OF)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return command_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in command_names():
            return None
        defined = vars(import_module(f"{commands.__name__}.{commands.MODULE_OF[cmd_name]}")).values()
        return next(each for each in defined if isinstance(each, click.Command) and each.name == cmd_name)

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
            error.show()
            ctx.exit(BAD_INPUT)  # click's own 1 would read as a verdict.
        except (KeyboardInterrupt, click.Abort):
            _stop(ctx, "Interrupted.", INTERRUPTED)
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            from experiments.sandbox import SandboxUnavailable
            from kibitzer_site.faults import explain

            if isinstance(error, SandboxUnavailable):
                _stop(ctx, str(error), BAD_INPUT)
            if cause := explain(error):
                _stop(ctx, f"{cause}\n{GOING_ON}", PAUSED)
            if isinstance(error, OSError) and error.filename:
                _stop(ctx, f"{error.filename}: {error.strerror}.", BAD_INPUT)
            sys.excepthook(type(error), error, error.__traceback__)
            _stop(ctx, f"Kibitzer crashed: {error!r}", CRASHED)


def _stop(ctx: click.Context, message: str, status: int) -> NoReturn:
    click.echo(f"Error: {CONTROL_CHARACTERS.sub('�', message)}", err=True)
    if ctx.meta["kibitzer.json"]:
        click.echo(json.dumps({"error": message}))
    ctx.exit(status)


@click.group("kibitzer", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kibitzer-site", message="kibitzer %(version)s")
def main() -> None:
    """Code review for prompt changes. Start with `kibitzer serve`."""
