"""Seeing, finishing and giving up work that isn't over."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.cli import INTERRUPTED
from kibitzer_site.commands._output import describe, json_option, report, say, uncertain_spending
from kibitzer_site.commands._work import WorkOptions, carry_out, runs_trials

if TYPE_CHECKING:
    from experiments.models import Experiment


@click.command("status")
@click.option("--archived", is_flag=True, help="List the archived experiments instead of the others.")
@json_option
def status_command(archived: bool, as_json: bool) -> None:
    """List the experiments and any unfinished work.

    It also says where your files differ from an experiment's live version.
    """
    bootstrap.setup()
    from experiments.models import Experiment, ReviewItem, Work
    from experiments.services.control import standing, waiting_for

    listed = Experiment.objects.filter(archived=archived).select_related("live").order_by("name")
    experiments = [_standing(experiment) for experiment in listed]
    pieces = list(Work.objects.unfinished().select_related("experiment").order_by("id"))
    awaiting = ReviewItem.objects.awaiting_decision().count()
    lines = [line for _, line in experiments]
    unfinished = []
    for work in pieces:
        state, waiting = standing(work), waiting_for(work)
        uncertain = uncertain_spending(work.uncertain_cost, work.uncertain_tokens)
        sentences = [
            f"Work {work.pk} ({work.kind} of {work.experiment}) is {state}, "
            f"{work.trials_done:,} of {work.trials_planned:,} trials done.",
            work.message or waiting,
            f"Uncertain spending: up to {uncertain}." if uncertain else "",
        ]
        lines.append(" ".join(filter(None, sentences)))
        unfinished.append(
            {"work": work.pk, "kind": work.kind, "state": state, "message": work.message, "waiting_for": waiting}
            | {"cost": work.cost if work.cost_is_known else None, "uncertain_cost": work.uncertain_cost}
        )
    data = {
        "experiments": [facts for facts, _ in experiments],
        "unfinished": unfinished,
        "awaiting_decision": awaiting,
    }
    report(data, "\n".join([*lines, f"Awaiting a decision: {awaiting:,}."]), as_json)


def _standing(experiment: "Experiment") -> tuple[dict[str, Any], str]:
    from experiments.services.own_files import out_of_step

    name, live = experiment.name, experiment.live_version
    facts = {"name": name, "pipeline": experiment.pipeline_kind, "live": live.number, "files_differ": None}
    line = f"{name}: {experiment.pipeline_kind} pipeline, {live} is live"
    try:
        places = out_of_step(experiment) if experiment.source_file else None
    except InputError as error:
        return facts, f"{line}\n  Its files can't be read. {error}"
    if places:
        line += (
            f"\n  Your files differ from {live} in {', '.join(places)}. `kibitzer propose {name}` measures what they "
            f"hold, and `kibitzer pull {name}` writes {live} into them."
        )
    return facts | {"files_differ": places}, line


@click.command("resume")
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@runs_trials
def resume_command(number: int | None, options: WorkOptions) -> None:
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


@click.command("cancel")
@click.argument("number", type=click.IntRange(1, 2**62))
@json_option
def cancel_command(number: int, as_json: bool) -> None:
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
