from pathlib import Path

import click

from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("propose")
@click.argument("name")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--model", metavar="SPEC", help="Try another model. ROLE=SPEC changes only one role.")
@click.option("--reason", "-m", default="", help="Tell the reviewer why you made the change.")
@runs_trials
def command(name: str, folder: Path, model: str | None, reason: str, options: WorkOptions) -> None:
    """Measure your edited prompts, and put them up for review.

    They are compared with the live version of the experiment NAME, and go live only when a person approves them.
    """
    from experiments.access.roles import local_owner
    from experiments.models.versions import with_model
    from experiments.pipelines.folder import read_folder
    from experiments.services.estimate import estimate_verdict
    from experiments.services.start import check_proposal, propose

    experiment = load_experiment(name)
    candidate = read_folder(folder, experiment.live_version.spec, experiment.pipeline)
    if model:
        candidate = with_model(candidate, model)
    check_proposal(experiment, candidate)
    announce(estimate_verdict(experiment, candidate), options)
    see_through(propose(experiment, candidate, reason, local_owner(), options.limits).work, options)
