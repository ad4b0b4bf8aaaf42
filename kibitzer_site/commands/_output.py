"""Printing. Text from models, problems and programs can't steer the terminal."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import click

from experiments.metric import ALWAYS_RECORDED, Metric, Scale
from experiments.verdicts import dollars, standing
from kibitzer_site.cli import CONTROL_CHARACTERS

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
SIMULATED = (
    "Simulated: the practice model is handed the right answers and makes mistakes on purpose, "
    "so its results say nothing about your prompts."
)

REFUSALS_SHOWN = 10


def say(text: str, *, err: bool = False) -> None:
    click.echo(CONTROL_CHARACTERS.sub("\ufffd", text), err=err)


def report(data: Mapping[str, Any], text: str, as_json: bool) -> None:
    say(json.dumps(data) if as_json else text)


def describe(outcome: Mapping[str, Any]) -> str:
    if "statuses" in outcome:
        lines = list(_run(outcome))
    elif "rows" in outcome:
        lines = list(_sweep(outcome))
    elif "changed" in outcome:
        lines = list(_regrade(outcome))
    elif "iterations" in outcome:
        lines = list(_campaign(outcome))
    else:
        lines = list(_iteration(outcome))
    lines += _crashes(outcome)
    if outcome["cut_off"]:
        lines.append(f"In {outcome['cut_off']:,} of the trials, the answer was cut off at the token limit.")
    if outcome["state"] == "cancelled" and not any(outcome["message"] in line for line in lines):
        lines.append(outcome["message"])
    cost = "cost unknown" if outcome["cost"] is None else dollars(outcome["cost"])
    lines.append(f"{outcome['trials']:,} trials run, {outcome['tokens']:,} tokens, {cost}.")
    lines += filter(None, [outcome["estimate_note"]])
    for name, key in (("Caching the shared prompt", "cache_saving"), ("The flex tier", "flex_saving")):
        if outcome[key] >= 0.005:
            lines.append(f"{name} saved ${outcome[key]:,.2f}.")
    if uncertain := uncertain_spending(outcome["uncertain_cost"], outcome["uncertain_tokens"]):
        lines.append(f"Calls that failed or were cut off may have been billed for up to {uncertain} more.")
    if any(part.get("simulated") for part in (outcome, *outcome.get("iterations", ()))):
        lines.append(SIMULATED)
    return "\n".join([*lines, outcome["url"]])


def uncertain_spending(cost: float, tokens: int) -> str:
    return " and ".join(filter(None, [dollars(cost) if cost else "", f"{tokens:,} tokens" if tokens else ""]))


def _crashes(outcome: Mapping[str, Any]) -> Iterator[str]:
    by_error: dict[str, list[str]] = {}
    for crash in outcome["crashes"]:
        by_error.setdefault(crash["error"].strip().partition("\n")[0][:400], []).append(crash["problem"])
    for error, problems in by_error.items():
        yield f"Crashed on {', '.join(problems)}: {error}"
    if unnamed := outcome["crashed"] - sum(crash["trials"] for crash in outcome["crashes"]):
        yield f"{unnamed:,} more trials crashed."


def _run(outcome: Mapping[str, Any]) -> Iterator[str]:
    if outcome["warning"]:
        yield outcome["warning"]
    statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(outcome["statuses"].items()))
    yield f"Run {outcome['run']} of {outcome['experiment']}: {outcome['planned']:,} trials planned; {statuses}."
    if quoted := outcome["quoted"]:
        yield f"Quoted in a prompt, and so not scored: {', '.join(quoted[:20])}{'…' * (len(quoted) > 20)}"
    if outcome["detail"] is None:
        yield "There are no scores yet, because some of the planned trials are missing."
        return
    weights = {name: Metric(**metric) for name, metric in outcome["weights"].items()}
    scale = Scale.of(weights)
    if not scale.metric:
        yield "M is the score."
    if outcome["detail"]["overall"] and outcome["detail"]["overall"]["score"]["low"] is not None:
        yield "The range in brackets is the 95% interval on these problems."
    unweighted = {name for name in ALWAYS_RECORDED if name not in weights or not weights[name].weight}
    left_out = unweighted | ({scale.name, "mtok"} if scale.metric else set())
    for split, group in outcome["detail"]["splits"].items():
        if group is None:
            yield f"{split:>9}  no problems"
            continue
        score = group["score"]
        interval = "" if score["low"] is None else f" ({scale.over_seeds(score['low'], score['high'])})"
        others = (
            f"  {name} {_figure(level['mean'])}" for name, level in group["metrics"].items() if name not in left_out
        )
        yield f"{split:>9}  {scale.name} {scale.level(score['mean'])}{interval}{''.join(others)}"


def _figure(value: float) -> str:
    """A trial's cost is often a small part of a cent."""
    return f"{value:.6f}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def _iteration(outcome: Mapping[str, Any]) -> Iterator[str]:
    yield f"{standing(outcome['verdict'], outcome['passed'])}: {outcome['sentence']}"
    yield from outcome.get("grade_notes", ())


def _sweep(outcome: Mapping[str, Any]) -> Iterator[str]:
    cells = [["row", "model", "prompts", outcome["score_name"], "1,000 cases", "latency", ""]]
    for row in outcome["rows"]:
        text = row["text"]
        score = f"{text['score']} {text['margin']}"
        cells.append(
            [str(row["row"]), row["model"], row["prompts"], score, text["cost"], text["latency"], text["notes"]]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
    if outcome["state"] != "finished":
        yield "The sweep hasn't finished, so these figures are from its first stages."
    yield "A row is on the frontier if no other does as well for less, or better for the same."
    yield (
        "To measure a row on fresh trials and put it up for review: "
        f"kibitzer propose {outcome['experiment']} --sweep {outcome['work']} --row N --require no-worse"
    )


def _regrade(outcome: Mapping[str, Any]) -> Iterator[str]:
    if outcome["regraded"] or outcome["state"] != "finished":
        yield f"Regraded {outcome['regraded']:,} stored answers. The grades of {outcome['changed']:,} changed."
    else:
        yield "Every stored answer already has the grades of the present checks."
    if outcome["ungraded"]:
        yield f"{outcome['ungraded']:,} could not be graded, and count as crashes. {outcome['errors'][0][:400]}"
    for iteration in outcome["recomputed"]:
        yield f"Iteration {iteration['iteration']} is now {iteration['verdict']}: {iteration['sentence']}"


def _campaign(outcome: Mapping[str, Any]) -> Iterator[str]:
    from experiments.providers.registry import PRACTICE

    for iteration in outcome["iterations"]:
        simulated = " (a simulated proposal)" if iteration["optimizer_model"] == PRACTICE else ""
        yield f"Iteration {iteration['iteration']}{simulated}: {' '.join(iteration['reason'].split())[:200]}"
        yield from (f"  {line}" for line in _iteration(iteration))
    for key, where in (
        ("gain", "problems that the search never used"),
        ("training_gain", "those that it learned from"),
    ):
        if gain := outcome.get(key):
            scale = Scale.of({name: Metric(**metric) for name, metric in outcome["weights"].items()})
            line = f"  On {where}, {scale.name} changed by {scale.change(gain['change'])}"
            if gain["before"] is not None:
                line += f", from {scale.level(gain['before'])} to {scale.level(gain['after'])}"
            if None not in (gain.get("low"), gain.get("high")):
                interval = f"{scale.change(gain['low'], unit=False)} to {scale.change(gain['high'])}"
                line += f". The 95% interval for new problems is {interval}"
            yield f"{line}."
    step = "Generation" if "best" in outcome else "Step"
    refusals = dict.fromkeys((each["step"], each["text"]) for each in outcome["refusals"] if not each["repaired"])
    for number, text in list(refusals)[:REFUSALS_SHOWN]:
        yield f"{step} {number} made an invalid proposal: {' '.join(text.split())[:300]}"
    if outcome["state"] == "finished":
        yield outcome["message"]
