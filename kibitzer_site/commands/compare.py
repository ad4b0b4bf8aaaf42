from pathlib import Path

import click

from experiments.errors import InputError
from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("compare")
@click.argument("name")
@click.argument("before", metavar="DIR_A", type=click.Path(path_type=Path))
@click.argument("after", metavar="DIR_B", type=click.Path(path_type=Path))
@click.option("--seeds", type=int, metavar="N", help="Run each problem exactly N times, not as often as needed.")
@click.option(
    "--require",
    type=click.Choice(["better", "no-worse"]),
    default="better",
    show_default=True,
    help="What must be shown for the exit status to be 0.",
)
@click.option(
    "--margin", type=float, metavar="M", help="The fall in score that no-worse must rule out.  [default: 0.05]"
)
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.md",
    help="Also write the verdict to this file, for a pull request.",
)
@runs_trials
def command(
    name: str,
    before: Path,
    after: Path,
    seeds: int | None,
    require: str,
    margin: float | None,
    summary: Path | None,
    options: WorkOptions,
) -> None:
    """Compare two folders of prompts, and give a verdict.

    DIR_A holds the prompts before the change, and DIR_B those after it. Both run on the problems of the experiment
    NAME. Nothing is put up for review.
    """
    from experiments.pipelines.folder import read_folder
    from experiments.services.estimate import estimate_verdict
    from experiments.services.start import check_change, checked_policy, compare

    if summary and not summary.absolute().parent.is_dir():
        raise InputError(f"The summary can't be written: there is no folder {summary.parent}.")
    experiment = load_experiment(name)
    a, b = (read_folder(folder, experiment.live_version.spec, experiment.pipeline) for folder in (before, after))
    check_change(experiment, a, b)
    announce(estimate_verdict(experiment, b, a, checked_policy(seeds, require, margin)), options)
    path = str(summary.absolute()) if summary else ""
    see_through(compare(experiment, a, b, options.limits, seeds, require, margin, summary=path).work, options)
