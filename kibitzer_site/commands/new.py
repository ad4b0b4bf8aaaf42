from pathlib import Path

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report, say


@click.command("new")
@click.argument("name")
@click.option("--problems", "set_name", metavar="SET", help="A problem set.  [default: the built-in one]")
@click.option("--model", metavar="SPEC", help="For every role.  [default: practice, which is simulated]")
@click.option("--from", "path", type=click.Path(path_type=Path), metavar="FILE.toml", help="Your own pipeline.")
@click.option("--exist-ok", is_flag=True, help="With --from: if the experiment exists, reload it from that file.")
@json_option
def command(
    name: str, set_name: str | None, model: str | None, path: Path | None, exist_ok: bool, as_json: bool
) -> None:
    """Make an experiment."""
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
        notes = reload(get_experiment(name), path, unattended=True)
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
    simulated = ", on the simulated practice model" if data["simulated"] else ""
    text = f"{name}: the {data['pipeline']} pipeline, {data['problems']:,} problems ({data['held_out']:,} held out)"
    report(data, f"{text}{simulated}.\nNext: kibitzer run {name}", as_json)
