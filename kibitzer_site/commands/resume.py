from dataclasses import asdict

import click

from kibitzer_site.cli import INTERRUPTED
from kibitzer_site.commands._output import describe, report, say
from kibitzer_site.commands._work import WorkOptions, carry_out, runs_trials


@click.command("resume")
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@runs_trials
def command(number: int | None, options: WorkOptions) -> None:
    """Finish the work that is paused or was cut off.

    To finish only one piece of work, give its NUMBER from `kibitzer status`. A limit that you give is a new total,
    which includes what has been used. It applies to one piece: the one that you name, or else the latest.
    """
    from experiments.services.control import remaining, resume, to_resume

    pieces = to_resume(number, only_latest=bool(options.limits.given()))
    if not pieces:
        report({"state": "finished", "trials": 0}, "Nothing is paused or cut off.", options.as_json)
        return
    if options.dry_run:
        left = [{"work": work.pk, **asdict(remaining(work))} for work in pieces]
        text = "\n".join(f"Work {piece['work']}: {piece['trials']:,} planned trials are left." for piece in left)
        report({"remaining": left}, text, options.as_json)
        return

    ends = []
    for work in pieces:
        work.refresh_from_db()
        if not work.is_over:
            say(f"Resuming work {work.pk} ({work.kind} of {work.experiment}).", err=True)
            identity, work = work.identity, resume(work, options.limits)
            if work.identity != identity:
                say("The pipeline's code has changed since it began, so its trials are run afresh.", err=True)
        outcome, status = carry_out(work, options)
        ends.append((status, outcome))
        if status == INTERRUPTED:
            break
    # The one that the exit status is about comes last.
    *others, (status, outcome) = sorted(ends, key=lambda end: end[0])
    rest = [other for _, other in others]
    report(outcome | {"others": rest}, "\n\n".join(map(describe, [*rest, outcome])), options.as_json)
    raise click.exceptions.Exit(status)
