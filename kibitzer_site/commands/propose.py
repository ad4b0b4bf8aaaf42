from pathlib import Path

import click

from kibitzer_site.commands._work import (
    WorkOptions,
    announce,
    load_experiment,
    require_option,
    runs_trials,
    see_through,
)


@click.command("propose")
@click.argument("name")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--model", metavar="SPEC", help="Try another model. ROLE=SPEC changes only one role.")
@click.option("--reason", "-m", default="", help="Tell the reviewer why you made the change.")
@require_option("better")
@runs_trials
def command(name: str, folder: Path | None, model: str | None, reason: str, require: str, options: WorkOptions) -> None:
    """Measure your edited prompts, and put them up for review.

    The prompts are those in DIR, or else those in the experiment's own files, with the model and settings named there.
    They are compared with the live version of the experiment NAME, and go live only when a person approves them.
    """
    from experiments.access.roles import local_owner
    from experiments.models.versions import with_model
    from experiments.pipelines.folder import read_folder
    from experiments.services.estimate import estimate_verdict
    from experiments.services.own_files import version_in_files
    from experiments.services.start import check_proposal, checked_policy, propose

    experiment, policy = load_experiment(name, "run" if folder else "propose"), checked_policy(None, require, None)
    live = experiment.live_version.spec
    candidate = read_folder(folder, live, experiment.pipeline) if folder else version_in_files(experiment)
    if model:
        candidate = with_model(candidate, model)
    check_proposal(experiment, candidate)
    announce(estimate_verdict(experiment, candidate, policy=policy), options)
    see_through(propose(experiment, candidate, reason, local_owner(), options.limits, policy=policy).work, options)
