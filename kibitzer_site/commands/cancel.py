import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("cancel")
@click.argument("number", type=click.IntRange(1, 2**62))
@json_option
def command(number: int, as_json: bool) -> None:
    """Give up a piece of unfinished work.

    `kibitzer status` shows its NUMBER. Its finished trials are kept.
    """
    bootstrap.setup()
    from experiments.models import Work
    from experiments.services.control import cancel
    from experiments.services.outcomes import outcome

    work = Work.objects.filter(pk=number).first()
    if work is None:
        raise InputError(f"No work has the number {number}. `kibitzer status` lists what there is.")
    report(outcome(cancel(work)), f"Cancelled work {number}. Its finished trials are kept.", as_json)
