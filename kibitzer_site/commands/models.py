from typing import Any

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report, say


@click.command("models")
@click.argument("name")
@click.option(
    "--price",
    "prices",
    type=(str, float, float),
    multiple=True,
    metavar="SPEC INPUT OUTPUT",
    help="Give a model's price, in dollars per million tokens.",
)
@click.option("--flex/--no-flex", default=None, help="Take OpenAI's half-price tier, whose calls may wait.")
@click.option("--correct", metavar="SPEC", help="Replace a model that has never answered. ROLE=SPEC says which one.")
@json_option
def command(
    name: str, prices: tuple[tuple[str, float, float], ...], flex: bool | None, correct: str | None, as_json: bool
) -> None:
    """Show an experiment's models, give a price, or correct a name."""
    bootstrap.setup()
    from experiments.access.roles import local_owner
    from experiments.models.versions import with_model
    from experiments.providers.prices import Price
    from experiments.services.experiments import change_billing, get_experiment
    from experiments.services.model_settings import correct_model, overview

    experiment = get_experiment(name)
    if prices or flex is not None:
        given = {model: Price(*rates) for model, *rates in prices}
        change_billing(experiment, {**experiment.billing.prices, **given}, flex)
    if correct:
        live = experiment.live_version.spec
        wanted = with_model(live, correct).models
        role = next((role for role in wanted if wanted[role] != live.models[role]), next(iter(wanted)))
        say(correct_model(experiment, live.models[role], wanted[role], local_owner()), err=True)
    models = overview(get_experiment(name))
    lines = [*map(_line, models["models"]), f"The flex tier is {'on' if models['flex'] else 'off'}."]
    report(models, "\n".join(lines), as_json)


def _line(row: dict[str, Any]) -> str:
    subject = f"{row['model']} ({', '.join(row['roles']) or 'not in use'})"
    if row["input"] is None:
        return f"{subject} has no known price. Give one with --price {row['model']} INPUT OUTPUT."
    source = "as given" if row["price_is_given"] else "by the price list"
    if not (row["input"] or row["output"] or row["price_is_given"]):
        return f"{subject} is free."
    return f"{subject} costs ${row['input']:g} per million tokens in and ${row['output']:g} out, {source}."
