import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("run")
@click.argument("name")
@click.option("--seeds", default=3, show_default=True, metavar="N", help="How many times to run each problem.")
@runs_trials
def command(name: str, seeds: int, options: WorkOptions) -> None:
    """Score the approved prompts of an experiment.

    This runs every problem of the experiment NAME on its live version. To measure an edit, use `kibitzer propose`.
    """
    from experiments.services.estimate import estimate_run
    from experiments.services.start import start_run

    experiment = load_experiment(name)
    announce(estimate_run(experiment, seeds), options)
    see_through(start_run(experiment, seeds, options.limits), options)
