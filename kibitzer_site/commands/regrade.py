import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("regrade")
@click.argument("name")
@runs_trials
def command(name: str, options: WorkOptions) -> None:
    """Apply the present checks to stored answers.

    Use this after you change a check, a rubric or the judge of the experiment NAME. No answer is bought again, and
    only a judge is called. Runs get new scores, and changes that await a decision get new verdicts.
    """
    from experiments.services.estimate import estimate_regrade
    from experiments.services.start import start_regrade

    experiment = load_experiment(name)
    announce(estimate_regrade(experiment), options)
    see_through(start_regrade(experiment, options.limits), options)
