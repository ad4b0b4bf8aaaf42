from pathlib import Path

import click

from kibitzer_site.commands._work import WorkOptions, comparison_options, load_experiment, run_comparison, runs_trials


@click.command("compare")
@click.argument("name")
@click.argument("before", metavar="DIR_A", type=click.Path(path_type=Path))
@click.argument("after", metavar="DIR_B", type=click.Path(path_type=Path))
@comparison_options(require="better")
@runs_trials
def command(
    name: str,
    before: Path,
    after: Path,
    seeds: int | None,
    require: str,
    margin: float | None,
    summary: str,
    options: WorkOptions,
) -> None:
    """Compare two folders of prompts, and give a verdict.

    DIR_A holds the prompts before the change, and DIR_B those after it. Both run on the problems of the experiment
    NAME. Nothing is put up for review.
    """
    from experiments.pipelines.folder import read_folder

    experiment = load_experiment(name)
    a, b = (read_folder(folder, experiment.live_version.spec, experiment.pipeline) for folder in (before, after))
    run_comparison(experiment, (a, b), (seeds, require, margin), options, {}, summary=summary)
