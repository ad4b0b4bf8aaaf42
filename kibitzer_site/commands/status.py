from typing import TYPE_CHECKING, Any

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report, uncertain_spending

if TYPE_CHECKING:
    from experiments.models import Experiment


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """List the experiments and any unfinished work.

    It also says where your files differ from an experiment's live version.
    """
    bootstrap.setup()
    from experiments.models import Experiment, ReviewItem, Work
    from experiments.services.control import standing, waiting_for

    experiments = [_standing(experiment) for experiment in Experiment.objects.select_related("live").order_by("name")]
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
