from typing import IO

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap

NUMBER = click.IntRange(1, 2**31 - 1)
output_option = click.option(
    "--output",
    "-o",
    type=click.File("wb", atomic=True),
    default="-",
    metavar="FILE",
    help="Write to this file, not to standard output.",
)


@click.group("export")
def command() -> None:
    """Write out trials, or an iteration as a patch, a summary or a page."""


@command.command("trials")
@click.argument("name")
@click.option("--run", "run_id", type=NUMBER, metavar="N", help="Write only the trials of this run.")
@click.option("--iteration", "number", type=NUMBER, metavar="N", help="Write only the trials of this iteration.")
@click.option("--format", "form", type=click.Choice(["csv", "jsonl"]), default="csv", show_default=True)
@output_option
def trials_command(name: str, run_id: int | None, number: int | None, form: str, output: IO[bytes]) -> None:
    """Write out every trial of the experiment NAME.

    The jsonl format also holds the traces. An iteration's trials say which of them its verdict counted.
    """
    bootstrap.setup()
    from experiments.models import Trial
    from experiments.services.experiments import get_experiment
    from experiments.services.exports import NO_MARKS, trials_csv, trials_jsonl, trials_of

    experiment = get_experiment(name)
    trials, marks = Trial.objects.filter(experiment=experiment), NO_MARKS
    if number:
        if (iteration := experiment.iterations.filter(number=number).first()) is None:
            raise InputError(f"{name} has no iteration {number}.")
        trials, marks = trials_of(iteration)
    if run_id:
        run = experiment.runs.filter(pk=run_id).first()
        if run is None:
            raise InputError(f"{name} has no run {run_id}.")
        trials = run.trials.all()
    output.writelines(chunk.encode() for chunk in (trials_csv if form == "csv" else trials_jsonl)(trials, marks))


@command.command("iteration")
@click.argument("name")
@click.argument("number", type=NUMBER)
@click.option("--format", "form", type=click.Choice(["patch", "markdown", "html"]), default="patch", show_default=True)
@click.option("--real-paths", is_flag=True, help="Write the patch for your own files, from the top of the repository.")
@output_option
def iteration_command(name: str, number: int, form: str, real_paths: bool, output: IO[bytes]) -> None:
    """Write out one change of the experiment NAME.

    Apply the patch with `git apply --directory=PROMPTS`. With --real-paths, or if the experiment file has a [prompts]
    table, it is for plain `git apply`. The markdown format is a summary for a pull request, and html is
    one file for someone who has no account.
    """
    bootstrap.setup()
    from experiments.services.experiments import get_experiment
    from experiments.services.pull_request import markdown_summary, patch
    from kibitzer_site.commands._output import say

    iteration = get_experiment(name).iterations.filter(number=number).first()
    if iteration is None:
        raise InputError(f"{name} has no iteration {number}.")
    if form == "html":
        from experiments.views.standalone import iteration_html

        text = iteration_html(iteration)
    else:
        text = patch(iteration, real_paths=real_paths) if form == "patch" else markdown_summary(iteration)
    if output.isatty():
        say(text)
    else:
        output.write(text.encode())
