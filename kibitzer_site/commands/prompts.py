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
def command(name: str, folder: Path, category: str | None, as_json: bool) -> None:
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
