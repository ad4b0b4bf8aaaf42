import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """List the experiments and any unfinished work."""
    bootstrap.setup()
    from experiments.models import Experiment, ReviewItem, Work
    from experiments.services.control import standing

    experiments = list(Experiment.objects.order_by("name").values_list("name", "pipeline_kind", "live__number"))
    pieces = list(Work.objects.unfinished().select_related("experiment").order_by("id"))
    awaiting = ReviewItem.objects.awaiting_decision().count()
    lines = [f"{name}: {kind} pipeline, v{live} is live" for name, kind, live in experiments]
    lines += [
        f"Work {work.pk} ({work.kind} of {work.experiment}) is {standing(work)}, "
        f"{work.trials_done:,} of {work.trials_planned:,} trials done. {work.message}"
        for work in pieces
    ]
    data = {
        "experiments": [{"name": name, "pipeline": kind, "live": live} for name, kind, live in experiments],
        "unfinished": [{"work": work.pk, "kind": work.kind, "state": standing(work)} for work in pieces],
        "awaiting_decision": awaiting,
    }
    report(data, "\n".join([*lines, f"Awaiting a decision: {awaiting:,}."]), as_json)
