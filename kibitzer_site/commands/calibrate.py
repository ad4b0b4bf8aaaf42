from pathlib import Path

import click

from kibitzer_site.commands._output import json_option, report


@click.command("calibrate")
@click.argument("world", type=click.Path(path_type=Path))
@click.option(
    "--repeats", type=click.IntRange(min=1), default=500, show_default=True, help="How many comparisons to simulate."
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The same seed gives the same figures."
)
@json_option
def command(world: Path, repeats: int, seed: int, as_json: bool) -> None:
    """Show how often verdicts are right, on simulated data.

    WORLD is a JSON file that describes a benchmark and the true effect of a change. No model is called.
    """
    from experiments.gate.calibration import calibrate, read_world

    figures = calibrate(read_world(world), repeats, seed)
    lines = [f"Simulated comparisons: {repeats:,}"]
    for name, figure in figures.items():
        is_mean = name.endswith(("trials", "batches"))
        lines.append(f"{name.replace('_', ' '):<17}{figure:{'8.1f' if is_mean else '8.1%'}}")
    report({**figures, "repeats": repeats, "simulated": True}, "\n".join(lines), as_json)
