"""Making an experiment, and keeping it in step with its files."""

import os
import shlex
import shutil
from pathlib import Path

import click

import experiments
from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import SIMULATED, json_option, report, say

STARTERS = Path(experiments.__file__).with_name("starters")


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--template",
    default="prompt",
    show_default=True,
    help="One of prompt, conversation, tool-call, extraction, function, command, witness or claude-agent.",
)
@json_option
def init_command(folder: Path, template: str, as_json: bool) -> None:
    """Write a small working experiment to start from."""
    from django.utils.text import slugify

    names = sorted(path.parent.name for path in STARTERS.glob("*/experiment.toml"))
    if template not in names:
        raise InputError(f"There is no template {template!r}. Choose from: {', '.join(names)}.")
    source = STARTERS / template
    # pip compiles every .py file that it installs, these too.
    files = sorted(path.relative_to(source) for path in source.rglob("*") if path.is_file() and path.suffix != ".pyc")
    if taken := [str(file) for file in files if os.path.lexists(folder / file)]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Nothing was written; choose another folder.")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(source / file, folder / file)
    experiment = str(folder / "experiment.toml")
    name = slugify(folder.resolve().name)[:40] or template
    text = (
        f"Wrote {', '.join(map(str, files))} in {folder}. Next:\n\n"
        f"  kibitzer new {name} --from {shlex.quote(experiment)}\n  kibitzer run {name}"
    )
    report({"experiment": experiment, "files": [str(folder / file) for file in files]}, text, as_json)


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
def new_command(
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


@click.command("reload")
@click.argument("name")
@click.option(
    "--from",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    help="Where the experiment file is now, if it has moved.",
)
@json_option
def reload_command(name: str, path: Path | None, as_json: bool) -> None:
    """Load changes to your cases, program, weights or settings."""
    bootstrap.setup()
    from experiments.access.roles import local_owner
    from experiments.services.experiments import get_experiment
    from experiments.services.loading import reload
    from experiments.services.model_settings import correct_as_in_file

    experiment = get_experiment(name)
    notes = correct_as_in_file(experiment, local_owner(), path) + reload(experiment, path)
    report({"changes": notes}, "\n".join(notes) or "Nothing has changed.", as_json)
