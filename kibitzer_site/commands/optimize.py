import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("optimize")
@click.argument("name")
@click.option("--steps", default=5, show_default=True, metavar="N", help="Changes for the optimizer to propose.")
@click.option("--model", metavar="SPEC", help="The optimizer's model, if not the experiment's.")
@runs_trials
def command(name: str, steps: int, model: str | None, options: WorkOptions) -> None:
    """Let the optimizer propose changes for review."""
    from experiments.services.estimate import estimate_campaign
    from experiments.services.start import start_campaign

    experiment = load_experiment(name)
    announce(estimate_campaign(experiment, steps, model), options)
    see_through(start_campaign(experiment, steps, options.limits, model), options)
