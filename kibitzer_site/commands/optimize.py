import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("optimize")
@click.argument("name")
@click.option("--steps", default=5, show_default=True, metavar="N", help="How many changes to try.")
@click.option("--model", metavar="SPEC", help="The model that proposes the changes, if not the experiment's.")
@runs_trials
def command(name: str, steps: int, model: str | None, options: WorkOptions) -> None:
    """Let a model propose changes to your prompts.

    Each change is measured and put up for review. None goes live until a person approves it.
    """
    from experiments.services.estimate import estimate_campaign
    from experiments.services.start import start_campaign

    experiment = load_experiment(name)
    announce(estimate_campaign(experiment, steps, model), options)
    see_through(start_campaign(experiment, steps, options.limits, model), options)
