import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("run")
@click.argument("name")
@click.option("--seeds", default=3, show_default=True, metavar="N", help="New seeds of every problem.")
@runs_trials
def command(name: str, seeds: int, options: WorkOptions) -> None:
    """Benchmark an experiment's live version."""
    from experiments.services.estimate import estimate_run
    from experiments.services.start import start_run

    experiment = load_experiment(name)
    announce(estimate_run(experiment, seeds), options)
    see_through(start_run(experiment, seeds, options.limits), options)
