"""Every model with every set of prompts."""

from pathlib import Path

import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("sweep")
@click.argument("name")
@click.option("--model", "models", multiple=True, metavar="SPEC", help="A model to try. Give it once for each.")
@click.option(
    "--prompts",
    "folders",
    multiple=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="A folder of prompts to try. Give it once for each.  [default: the live prompts]",
)
@click.option(
    "--seeds", type=int, metavar="N", help="How many times to run each problem.  [default: 1; up to 5 on a small set]"
)
@runs_trials
def sweep_command(
    name: str, models: tuple[str, ...], folders: tuple[Path, ...], seeds: int | None, options: WorkOptions
) -> None:
    """Try several models and prompts, and compare their scores and costs.

    Every model runs with every set of prompts on the problems of the experiment NAME. Those that are plainly beaten
    are dropped early. Nothing is put up for review until you choose a row with `kibitzer propose NAME --row N`.
    """
    from experiments.pipelines.folder import read_folder
    from experiments.services.estimate import estimate_sweep
    from experiments.services.start import start_sweep
    from experiments.services.sweeps import choices

    experiment = load_experiment(name)
    live = experiment.live_version.spec
    rows = choices(
        experiment, models, {str(folder): read_folder(folder, live, experiment.pipeline) for folder in folders}
    )
    announce(estimate_sweep(experiment, rows, seeds), options)
    see_through(start_sweep(experiment, rows, seeds, options.limits), options)
