import os
import shlex
import shutil
from pathlib import Path

import click

import experiments
from experiments.errors import InputError
from kibitzer_site.commands._output import json_option, report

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
def command(folder: Path, template: str, as_json: bool) -> None:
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
