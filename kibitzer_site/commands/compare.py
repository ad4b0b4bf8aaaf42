from pathlib import Path

import click

from experiments.errors import InputError
from kibitzer_site.commands._work import WorkOptions, announce, load_experiment, runs_trials, see_through


@click.command("compare")
@click.argument("name")
@click.argument("before", metavar="DIR_A", type=click.Path(path_type=Path))
@click.argument("after", metavar="DIR_B", type=click.Path(path_type=Path))
@click.option("--seeds", type=int, metavar="N", help="A fixed number of seeds, where the gate would choose.")
@click.option("--require", type=click.Choice(["better", "no-worse"]), default="better", show_default=True)
@click.option("--margin", type=float, metavar="M", help="The loss that no-worse must rule out.  [default: 0.05]")
@click.option("--summary", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.md", help="Write Markdown.")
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
    """Give a verdict on DIR_B against DIR_A, changing nothing."""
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
