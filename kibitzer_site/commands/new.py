from pathlib import Path

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import SIMULATED, json_option, report, say


@click.command("new")
@click.argument("name")
@click.option(
    "--problems", "set_name", metavar="SET", help="Run the witness pipeline on this set.  [default: built-in]"
)
@click.option(
    "--model",
    metavar="SPEC",
    help="The model, as in openai:gpt-4o-mini.  "
    "[default: the file's, or practice, a simulator that is handed the right answers]",
)
@click.option(
    "--from",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    help="The file that names your cases and prompts.",
)
@click.option("--exist-ok", is_flag=True, help="With --from: if the experiment exists, reload it from that file.")
@json_option
def command(
    name: str, set_name: str | None, model: str | None, path: Path | None, exist_ok: bool, as_json: bool
) -> None:
    """Make an experiment called NAME.

    An experiment holds a set of problems and the history of your prompts. `kibitzer init` writes a file for --from.
    """
    if path and set_name:
        raise InputError("Give --from or --problems, not both: the file names its own problems.")
    bootstrap.setup()
    from django.conf import settings

    from experiments.models import Experiment
    from experiments.providers.registry import PRACTICE
    from experiments.services.experiments import create_experiment, get_experiment, get_problem_set
    from experiments.services.loading import create_from_file, reload

    notes: list[str] = []
    if path and exist_ok and Experiment.objects.filter(name=name).exists():
        notes = reload(get_experiment(name), path, purpose="run")
    elif path:
        notes = create_from_file(name, path, model)
    else:
        create_experiment(name, problem_set=get_problem_set(set_name) if set_name else None, model=model or PRACTICE)
    for note in notes:
        say(note, err=True)
    experiment = get_experiment(name)
    problems = experiment.problem_set.current_revisions()
    data = {
        "name": name,
        "pipeline": experiment.pipeline_kind,
        "problems": problems.count(),
        "held_out": problems.filter(split="held-out").count(),
        "models": experiment.live_version.spec.models,
        "simulated": experiment.live_version.simulated,
        "url": settings.KIBITZER_URL + experiment.get_absolute_url(),
    }
    text = f"{name}: the {data['pipeline']} pipeline, {data['problems']:,} problems ({data['held_out']:,} held out)"
    lines = [f"{text}.", *([SIMULATED] if data["simulated"] else []), f"Next: kibitzer run {name}"]
    report(data, "\n".join(lines), as_json)
