import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report, uncertain_spending


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """List the experiments and any unfinished work."""
    bootstrap.setup()
    from experiments.models import Experiment, ReviewItem, Work
    from experiments.services.control import standing, waiting_for

    experiments = list(Experiment.objects.order_by("name").values_list("name", "pipeline_kind", "live__number"))
    pieces = list(Work.objects.unfinished().select_related("experiment").order_by("id"))
    awaiting = ReviewItem.objects.awaiting_decision().count()
    lines = [f"{name}: {kind} pipeline, v{live} is live" for name, kind, live in experiments]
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
        "experiments": [{"name": name, "pipeline": kind, "live": live} for name, kind, live in experiments],
        "unfinished": unfinished,
        "awaiting_decision": awaiting,
    }
    report(data, "\n".join([*lines, f"Awaiting a decision: {awaiting:,}."]), as_json)
