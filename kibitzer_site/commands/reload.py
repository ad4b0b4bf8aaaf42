from pathlib import Path

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("reload")
@click.argument("name")
@click.option(
    "--from",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    help="Where the experiment file is now, if it has moved.",
)
@json_option
def command(name: str, path: Path | None, as_json: bool) -> None:
    """Load changes to your cases, program, weights or settings."""
    bootstrap.setup()
    from experiments.access.roles import local_owner
    from experiments.services.experiments import get_experiment
    from experiments.services.loading import reload
    from experiments.services.model_settings import correct_as_in_file

    experiment = get_experiment(name)
    notes = correct_as_in_file(experiment, local_owner(), path) + reload(experiment, path)
    report({"changes": notes}, "\n".join(notes) or "Nothing has changed.", as_json)
