"""Every model with every set of prompts: the rows, their table, and the step from a row to a proposal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Min

from experiments.errors import InputError
from experiments.metric import Scale
from experiments.models import Experiment, Run, Version, Work
from experiments.models.experiments import as_metrics
from experiments.models.versions import tidied, with_model
from experiments.pipelines.base import PROGRAM
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.sweep import Contender, contenders, margin_of
from experiments.text import checked_text
from experiments.verdicts import dollars, seconds

MAX_ROWS = 50
LONGEST_NAME = 200
LIVE = "live"


class SweepChoice(NamedTuple):
    model: str
    prompts: str
    spec: VersionSpec


@dataclass(frozen=True)
class SweepRow:
    row: int
    model: str
    prompts: str
    version: int
    run: int
    score: float | None
    margin: float | None  # Half of the score's 95% interval, with the problems taken as a sample.
    cost_per_1000: float | None
    latency: float | None
    problems: int
    trials: int
    crashed: int
    drift: str  # Says so if a model's name came to mean another model while the row ran.
    dropped: bool
    beaten_by: int | None  # A row's number.
    frontier: bool
    live: bool


def choices(experiment: Experiment, models: Sequence[str], prompts: Mapping[str, VersionSpec]) -> list[SweepChoice]:
    """Where no model or no prompts are given, the live version's serve."""
    prompts, models = prompts or {LIVE: experiment.live_version.spec}, list(dict.fromkeys(models))
    if not 2 <= (size := len(prompts) * max(len(models), 1)) <= MAX_ROWS:
        raise InputError(
            f"A sweep needs from 2 to {MAX_ROWS} rows, one for each model with each set of prompts, not {size}."
        )
    if not all(name.strip() for name in (*models, *prompts)):
        raise InputError("Each model and each set of prompts needs a name.")
    rows: list[SweepChoice] = []
    for model in models or [""]:
        for name, spec in prompts.items():
            spec = tidied(with_model(spec, model) if model else spec)
            label = model or ", ".join(dict.fromkeys(spec.models.values()))
            choice = SweepChoice(label, checked_text(name, "The name of the prompts", LONGEST_NAME), spec)
            if twin := next((row for row in rows if row.spec == spec), None):
                raise InputError(f"{_named(choice)} is the same as {_named(twin)}. Leave one of them out.")
            rows.append(choice)
    return rows


def table(work: Work) -> list[SweepRow]:
    """The frontier is the rows that no other matches in both score and cost, and beats in one."""
    found, beaten_by = contenders(work), work.options["beaten_by"]
    numbers = {each.run.version_id: number for number, each in enumerate(found, 1)}
    kept = [each for each in found if str(each.run.version_id) not in beaten_by]
    rows = []
    for named, each in zip(work.options["rows"], found, strict=True):
        version, rival = each.run.version, beaten_by.get(str(each.run.version_id))
        rows.append(
            SweepRow(
                row=numbers[version.pk],
                model=named["model"],
                prompts=named["prompts"],
                version=version.number,
                run=each.run.pk,
                score=each.score,
                margin=margin_of(list(each.scores.values())),
                cost_per_1000=each.cost_per_1000,
                latency=each.latency,
                problems=len(each.scores),
                trials=each.trials,
                crashed=each.crashed,
                drift=_drift(each.run),
                dropped=rival is not None,
                beaten_by=numbers.get(rival),
                frontier=rival is None and _is_on_frontier(each, kept),
                live=version.pk == work.experiment.live_id,
            )
        )
    return sorted(rows, key=lambda row: (row.dropped, -(row.score or 0.0), row.cost_per_1000 or 0.0))


def _drift(run: Run) -> str:
    """Its score is then a blend of the two. A program may choose its model by the case, so it isn't asked."""
    answered: dict[str, list[str]] = defaultdict(list)
    for resolved, _ in run.trials.values_list("resolved_models").annotate(first=Min("id")).order_by("first"):
        for spec in resolved.keys() - {PROGRAM}:
            answered[spec].append(resolved[spec])
    changes = ((spec, list(dict.fromkeys(ids))) for spec, ids in sorted(answered.items()))
    return "; ".join(f"{spec} changed from {ids[0]} to {ids[-1]} midway" for spec, ids in changes if len(ids) > 1)


def _is_on_frontier(own: Contender, rivals: Sequence[Contender]) -> bool:
    if own.score is None or own.cost_per_1000 is None:
        return False
    places = {
        (round(r.score, 9), r.cost_per_1000) for r in rivals if r.score is not None and r.cost_per_1000 is not None
    }
    score, cost = round(own.score, 9), own.cost_per_1000
    return not any(other >= score and price <= cost for other, price in places - {(score, cost)})


def scale_of(work: Work) -> Scale:
    return Scale.of(as_metrics(work.weights))


def in_words(row: SweepRow, scale: Scale) -> dict[str, str]:
    """The cells of a row, for the page and the terminal."""
    notes = [
        "on the frontier" * row.frontier,
        f"dropped after {row.problems:,} problems, beaten by row {row.beaten_by}" * row.dropped,
        f"{row.crashed:,} of {row.trials:,} trials crashed" * bool(row.crashed),
        row.drift,
        "live" * row.live,
    ]
    return {
        "score": "–" if row.score is None else scale.level(row.score),
        "margin": f"±{scale.change(row.margin, unit=False).removeprefix('+')}" if row.margin else "",
        "cost": dollars(row.cost_per_1000) if row.trials else "–",
        "latency": seconds(row.latency) if row.trials else "–",
        "notes": "; ".join(filter(None, notes)),
    }


def sweep_of(experiment: Experiment, number: int | None) -> Work:
    """The latest, unless its work's number is given."""
    sweeps = experiment.work.filter(kind=Work.Kind.SWEEP).order_by("-id")
    if work := (sweeps.filter(pk=number) if number is not None else sweeps).first():
        return work
    raise InputError(f"{experiment} has no sweep{'' if number is None else f' {number}'}. `kibitzer sweep` starts one.")


def change_in_row(work: Work, number: int) -> tuple[VersionSpec, str]:
    """The row's version, and a reason for proposing it."""
    rows = work.options["rows"]
    if not 1 <= number <= len(rows):
        raise InputError(f"Sweep {work.pk} has rows 1 to {len(rows)}.")
    row = rows[number - 1]
    choice = SweepChoice(row["model"], row["prompts"], Version.objects.get(pk=row["version"]).spec)
    return choice.spec, f"Use {_named(choice)}. It is row {number} of sweep {work.pk}."


def _named(choice: SweepChoice) -> str:
    prompts = "the live prompts" if choice.prompts == LIVE else f"the prompts {choice.prompts}"
    return f"{choice.model} with {prompts}" if choice.model else prompts
