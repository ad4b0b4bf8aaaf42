"""Writing the live version out to the user's files."""

from dataclasses import replace
from pathlib import Path

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("prompts")
@click.argument("name")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--category", help="Add this category's guidance to each template, ready for your application.")
@json_option
def prompts_command(name: str, folder: Path, category: str | None, as_json: bool) -> None:
    """Write the approved prompts into a folder.

    These are the live version of the experiment NAME. Edit them, then give DIR to `kibitzer propose`.
    """
    bootstrap.setup()
    from experiments.pipelines.folder import as_files, write_folder
    from experiments.pipelines.prompts import VersionSpec
    from experiments.services.experiments import get_experiment

    def rendered(spec: VersionSpec) -> VersionSpec:
        if category is None:
            return spec
        return replace(spec, templates=dict(spec.for_category(category).templates), guidance={})

    experiment = get_experiment(name)
    live = experiment.live_version
    write_folder(folder, rendered(live.spec), (rendered(version.spec) for version in experiment.versions.all()))
    files = sorted(as_files(rendered(live.spec)))
    report(
        {"version": live.number, "files": files}, f"Wrote {live} of {name} to {folder}: {', '.join(files)}.", as_json
    )


@click.command("pull")
@click.argument("name")
@json_option
def pull_command(name: str, as_json: bool) -> None:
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
