import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("pull")
@click.argument("name")
@json_option
def command(name: str, as_json: bool) -> None:
    """Write the live version back into your own files.

    Only the prompts and settings that differ are changed. If a file has an edit that is in no version of the
    experiment NAME, nothing is written.
    """
    bootstrap.setup()
    from experiments.services.experiments import get_experiment
    from experiments.services.own_files import pull

    experiment = get_experiment(name)
    files, live = pull(experiment), experiment.live_version
    text = f"Wrote {live} of {name} into {', '.join(files)}." if files else f"Your files already hold {live} of {name}."
    if live.spec.guidance and files:
        text += "\nThis version has guidance for some categories, which your application must add to its prompts."
    report({"version": live.number, "files": files}, text, as_json)
