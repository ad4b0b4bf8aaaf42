"""Several versions side by side on ever more problems, dropping those that are plainly beaten.

A sweep gives no verdict. Its trials choose a change, so they never serve in the verdict on it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from experiments.digest import digest
from experiments.errors import InputError
from experiments.gate import Sample, trial_score, widen
from experiments.gate.chance import chance_of, student_quantile
from experiments.metric import Metric
from experiments.models import Lease, Run, Trial, Version, Work
from experiments.models.experiments import as_metrics
from experiments.planning.reuse import samples_by_revision
from experiments.planning.roster import Entry, quoted_in, roster
from experiments.planning.running_cost import PER_CASES, mean_of
from experiments.planning.summary import finish_run, summarize_run
from experiments.planning.trials import open_run, plan_batch

FIRST_STAGE = 24  # trials a row; each stage doubles it
LEAST_TRIALS, MOST_DEFAULT_SEEDS = 100, 5
DROP_CHANCE = 0.01  # at each stage, over all of a row's rivals
SIMILAR_COST = 1.25
FAR_BEHIND = 0.25  # of the range of the score


@dataclass(frozen=True)
class Contender:
    """One row, on the stages that it has finished."""

    run: Run
    scores: dict[int, float]  # by problem revision
    cost_per_1000: float | None
    latency: float | None
    trials: int
    crashed: int

    @property
    def score(self) -> float | None:
        return fmean(self.scores.values()) if self.scores else None


def default_seeds(problems: int) -> int:
    return min(math.ceil(LEAST_TRIALS / max(problems, 1)), MOST_DEFAULT_SEEDS)


def open_sweep(work: Work) -> None:
    """Also where the sweep starts afresh. The caller holds the locks."""
    experiment = work.experiment
    versions = Version.objects.in_bulk([row["version"] for row in work.options["rows"]])
    edition = experiment.problem_set.edition
    quoted = quoted_in(experiment, edition, *versions.values())
    if not (entries := roster(experiment, edition, quoted)):
        raise InputError("There is nothing to score: a case that a prompt quotes is left out.")
    rows = work.options["rows"]
    runs = [open_run(work, versions[row["version"]], Run.Purpose.SWEEP, edition, unscored=quoted) for row in rows]
    work.options["beaten_by"] = {}
    work.save(update_fields=["options"])
    _plan_stage(work, runs, entries)


def advance_sweep(work: Work, lease: Lease) -> None:
    rows = contenders(work)
    left = [row for row in rows if row.run.state == Run.State.OPEN]
    entries = roster(work.experiment, left[0].run.problems_edition, left[0].run.unscored)
    is_last = left[0].run.planned >= len(entries) * work.options["seeds"]
    beaten = {} if is_last else dict(_beaten(left, as_metrics(work.weights)))
    ending = [(row.run, summarize_run(row.run)) for row in left if is_last or row.run.version_id in beaten]
    with lease.writing() as work:
        for run, summary in ending:
            finish_run(run, summary)
        work.options["beaten_by"] |= {str(version): rival for version, rival in beaten.items()}
        work.save(update_fields=["options"])
        if is_last:
            work.end()
        else:
            _plan_stage(work, [row.run for row in left if row.run.version_id not in beaten], entries)


def contenders(work: Work) -> list[Contender]:
    """In the order of the rows. Half a stage is left out, since the trials that finish first are the easy ones."""
    runs = list(work.runs.select_related("version").order_by("-id")[: len(work.options["rows"])])[::-1]
    unfinished = list(work.trials.exclude(state=Trial.State.DONE).values_list("batch", flat=True).distinct())
    found = [samples_by_revision(run.trials.exclude(batch__in=unfinished)) for run in runs]
    weights = widen(as_metrics(work.weights), (sample for row in found for own in row.values() for sample in own))
    return [_contender(run, row, weights) for run, row in zip(runs, found, strict=True)]


def _contender(run: Run, found: dict[int, list[Sample]], weights: dict[str, Metric]) -> Contender:
    def mean(name: str, scale: int) -> float | None:
        means = [each for own in found.values() if (each := mean_of(name, own)) is not None]
        return scale * fmean(means) if means else None

    scores = {key: fmean(trial_score(s.metrics, s.crashed, weights) for s in own) for key, own in found.items()}
    crashes = [sample.crashed for own in found.values() for sample in own]
    return Contender(run, scores, mean("cost", PER_CASES), mean("latency", 1), len(crashes), sum(crashes))


def margin_of(values: Sequence[float]) -> float | None:
    """Half the 95% interval of their mean."""
    if len(values) < 2:
        return None
    return float(student_quantile(0.025, len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values)))


def _plan_stage(work: Work, runs: Sequence[Run], entries: Sequence[Entry]) -> None:
    """Every row gets the same problems, in an order that has nothing to do with the file's."""
    done, shuffled = runs[0].planned, sorted(entries, key=lambda entry: digest(entry.name))
    counts: dict[Entry, int] = {}
    for place in range(done, min(max(2 * done, FIRST_STAGE), len(entries) * work.options["seeds"])):
        entry = shuffled[place % len(shuffled)]
        counts[entry] = counts.get(entry, 0) + 1
    plan_batch(work, [(run, counts) for run in runs])


def _beaten(rows: Sequence[Contender], weights: dict[str, Metric]) -> Iterator[tuple[int, int]]:
    """The version of each row that another is shown to beat, at much the same cost or by far, and that other's."""
    span = sum(metric.weight * (metric.high - metric.low) for metric in weights.values() if metric.weight > 0)
    for row in rows:
        for rival in sorted(rows, key=lambda other: -(other.score or 0.0)):
            leads = np.array([rival.scores[problem] - score for problem, score in row.scores.items()])
            if leads.sum() <= 0 or chance_of(leads) > DROP_CHANCE / (len(rows) - 1):
                continue
            if _costs_no_more(rival, row) or leads.mean() - (margin_of(leads.tolist()) or 0.0) > FAR_BEHIND * span:
                yield row.run.version_id, rival.run.version_id
                break


def _costs_no_more(rival: Contender, row: Contender) -> bool:
    if rival.cost_per_1000 is None or row.cost_per_1000 is None:
        return rival.run.version.spec.models == row.run.version.spec.models
    return rival.cost_per_1000 <= SIMILAR_COST * row.cost_per_1000
