"""The commands that start a piece of work."""

from pathlib import Path

import click

from experiments.errors import InputError
from kibitzer_site.commands._output import say
from kibitzer_site.commands._work import (
    WorkOptions,
    announce,
    comparison_options,
    load_experiment,
    require_options,
    run_comparison,
    runs_trials,
    see_through,
)

DEFAULT_STEPS = 5


@click.command("run")
@click.argument("name")
@click.option("--seeds", default=3, show_default=True, metavar="N", help="How many times to run each problem.")
@runs_trials
def run_command(name: str, seeds: int, options: WorkOptions) -> None:
    """Score the approved prompts of an experiment.

    This runs every problem of the experiment NAME on its live version. To measure an edit, use `kibitzer propose`.
    """
    from experiments.services.estimate import estimate_run
    from experiments.services.start import start_run

    experiment = load_experiment(name)
    announce(estimate_run(experiment, seeds), options)
    see_through(start_run(experiment, seeds, options.limits), options)


@click.command("propose")
@click.argument("name")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--model", metavar="SPEC", help="Try another model. ROLE=SPEC changes only one role.")
@click.option("--reason", "-m", default="", help="Tell the reviewer why you made the change.")
@click.option("--row", type=int, metavar="N", help="Propose this row of the latest sweep, in place of DIR.")
@click.option("--sweep", type=int, metavar="N", help="Take the row from this sweep.")
@require_options("better")
@runs_trials
def propose_command(
    name: str,
    folder: Path | None,
    model: str | None,
    reason: str,
    row: int | None,
    sweep: int | None,
    require: str,
    margin: float | None,
    options: WorkOptions,
) -> None:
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
    from experiments.services.sweeps import change_in_row, sweep_of

    if (folder and row is not None) or (sweep is not None and row is None):
        raise InputError("Give either a folder of prompts or --row. --sweep says only which sweep the row is from.")
    experiment = load_experiment(name, "run" if folder or row is not None else "propose")
    policy = checked_policy(experiment, None, require, margin)
    if row is not None:
        candidate, about = change_in_row(sweep_of(experiment, sweep), row)
        reason = reason or about
    elif folder:
        candidate = read_folder(folder, experiment.live_version.spec, experiment.pipeline)
    else:
        candidate = version_in_files(experiment)
    if model:
        candidate = with_model(candidate, model)
    check_proposal(experiment, candidate)
    announce(estimate_verdict(experiment, candidate, policy=policy), options)
    see_through(propose(experiment, candidate, reason, local_owner(), options.limits, policy=policy).work, options)


@click.command("compare")
@click.argument("name")
@click.argument("before", metavar="DIR_A", type=click.Path(path_type=Path))
@click.argument("after", metavar="DIR_B", type=click.Path(path_type=Path))
@comparison_options(require="better")
@runs_trials
def compare_command(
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


@click.command("ci")
@click.argument("path", metavar="FILE.toml", type=click.Path(path_type=Path))
@click.option("--base", required=True, metavar="GIT_REF", help="The commit, branch or tag to compare with.")
@comparison_options(require="no-worse")
@runs_trials
def ci_command(
    path: Path, base: str, seeds: int | None, require: str, margin: float | None, summary: str, options: WorkOptions
) -> None:
    """Compare your working tree with a commit, and give a verdict.

    Each side has its own prompts, models, settings and program. Both run on the cases and checks that the experiment
    file names now. If nothing differs, it passes without a call. Nothing is put up for review.
    """
    from experiments.services.ci import change_since

    with change_since(path, base) as change:
        for note in change.notes:
            say(note, err=True)
        sides, facts = (change.before, change.after), {"changed": not change.is_empty}
        run_comparison(
            change.experiment, sides, (seeds, require, margin), options, facts, summary=summary, notes=change.notes
        )


@click.command("optimize")
@click.argument("name")
@click.option("--trials", type=int, metavar="N", help="Search, and end with a verdict, in at most N trials.")
@click.option("--steps", type=int, metavar="N", help="Try N changes, each with its own verdict.  [default: 5]")
@click.option("--model", metavar="SPEC", help="The model that proposes the changes, if not the experiment's.")
@runs_trials
def optimize_command(name: str, trials: int | None, steps: int | None, model: str | None, options: WorkOptions) -> None:
    """Let a model propose changes to your prompts.

    With --trials, or with --budget and no --steps, it searches: it tries many edits cheaply, and puts the best of them
    up for review as one change, measured on problems that it never used. Otherwise each change is measured and put up
    for review. Nothing goes live until a person approves it.
    """
    from experiments.services.estimate import estimate_campaign, estimate_search
    from experiments.services.start import start_campaign, start_search

    if steps is not None and trials is not None:
        raise InputError("Give --trials for a search or --steps for a verdict on each change, but not both.")
    experiment = load_experiment(name)
    if steps is None and (trials is not None or options.budget is not None):
        announce(estimate_search(experiment, trials, options.limits, model), options)
        see_through(start_search(experiment, trials, options.limits, model), options)
    else:
        steps = DEFAULT_STEPS if steps is None else steps
        announce(estimate_campaign(experiment, steps, model), options)
        see_through(start_campaign(experiment, steps, options.limits, model), options)


@click.command("regrade")
@click.argument("name")
@runs_trials
def regrade_command(name: str, options: WorkOptions) -> None:
    """Apply the present checks to stored answers.

    Use this after you change a check, a rubric or the judge of the experiment NAME. No answer is bought again, and
    only a judge is called. Runs get new scores, and changes that await a decision get new verdicts.
    """
    from experiments.services.estimate import estimate_regrade
    from experiments.services.start import start_regrade

    experiment = load_experiment(name)
    announce(estimate_regrade(experiment), options)
    see_through(start_regrade(experiment, options.limits), options)
