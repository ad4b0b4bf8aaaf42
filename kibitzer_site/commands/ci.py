from pathlib import Path

import click

from kibitzer_site.commands._output import say
from kibitzer_site.commands._work import WorkOptions, comparison_options, run_comparison, runs_trials


@click.command("ci")
@click.argument("path", metavar="FILE.toml", type=click.Path(path_type=Path))
@click.option("--base", required=True, metavar="GIT_REF", help="The commit, branch or tag to compare with.")
@comparison_options(require="no-worse")
@runs_trials
def command(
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
