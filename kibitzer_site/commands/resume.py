from dataclasses import asdict

import click

from experiments.errors import InputError
from kibitzer_site.cli import INTERRUPTED
from kibitzer_site.commands._output import describe, report, say
from kibitzer_site.commands._work import WorkOptions, carry_out, runs_trials


@click.command("resume")
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@runs_trials
def command(number: int | None, options: WorkOptions) -> None:
    """Finish the work that is paused or was cut off.

    All of it, or the piece with that NUMBER in `kibitzer status`. Limits are new totals for the latest piece.
    """
    from experiments.models import Work
    from experiments.services.control import remaining, resume
    from experiments.services.limits import Limits

    unfinished = Work.objects.unfinished().order_by("id")
    pieces = list(unfinished.filter(pk=number) if number else unfinished)
    if number and not pieces:
        raise InputError(f"No unfinished work has the number {number}. `kibitzer status` lists what there is.")
    if not pieces:
        report({"state": "finished", "trials": 0}, "Nothing is paused or cut off.", options.as_json)
        return
    if options.dry_run:
        left = [{"work": work.pk, **asdict(remaining(work))} for work in pieces]
        text = "\n".join(f"Work {piece['work']}: {piece['trials']:,} planned trials are left." for piece in left)
        report({"remaining": left}, text, options.as_json)
        return

    outcomes, statuses = [], []
    for work in pieces:
        work.refresh_from_db()
        if not work.is_over:
            limits = options.limits
            if work != pieces[-1]:
                limits = Limits(from_this_environment=limits.from_this_environment)
            work = resume(work, limits)
        say(f"Resuming {work} of {work.experiment}.", err=True)
        outcome, status = carry_out(work, options)
        outcomes.append(outcome)
        statuses.append(status)
        if status == INTERRUPTED:
            break
    report(outcomes[-1] | {"earlier": outcomes[:-1]}, "\n\n".join(map(describe, outcomes)), options.as_json)
    raise click.exceptions.Exit(max(statuses))
