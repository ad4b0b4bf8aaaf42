"""Holding the first trials of a piece of work against what they were expected to cost."""

from collections.abc import Sequence
from statistics import fmean, stdev

from experiments.models import Version, Work
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.pricing import quote_trial, touched_by, unsaved
from experiments.planning.roster import roster
from experiments.verdicts import dollars

FEWEST_TRIALS, MOST_TRIALS = 5, 200
FAR_OUT = 1.5
BEYOND_LUCK = 3  # standard errors, since some cases are much longer than others


def expectations(work: Work, versions: Sequence[VersionSpec]) -> dict[str, list[float]]:
    """For `Work.estimates`: the cost of each trial of a version, and what its first adds."""
    experiment = work.experiment
    entries = roster(experiment, experiment.problem_set.edition)
    if work.kind in (Work.Kind.PROPOSE, Work.Kind.COMPARE):
        entries = touched_by(experiment, versions[0], versions[1], entries)
    quotes = {unsaved(experiment, spec).digest: quote_trial(experiment, spec, entries) for spec in versions}
    return {digest: [quote.cost, quote.once] for digest, quote in quotes.items() if quote.cost is not None}


def surprise(work: Work) -> str:
    """A sentence, if the estimate is shown to be far out."""
    if work.trials_done < FEWEST_TRIALS or not work.estimates:
        return ""
    digests = Version.objects.filter(experiment=work.experiment_id, digest__in=work.estimates).values_list(
        "id", "digest"
    )
    expected = {version: work.estimates[digest] for version, digest in digests}
    priced = work.trials.done().filter(version__in=expected).exclude(cost=None).exclude(status=RUNTIME_ERROR)
    trials = [
        (version, cost or 0.0) for version, cost in priced.order_by("id").values_list("version", "cost")[:MOST_TRIALS]
    ]
    if len(trials) < FEWEST_TRIALS:
        return ""
    spent = sum(cost for _, cost in trials)
    foreseen = sum(expected[version][0] for version, _ in trials)
    foreseen += sum(expected[version][1] for version in {version for version, _ in trials})
    doubt = BEYOND_LUCK * stdev(cost - expected[version][0] for version, cost in trials) * len(trials) ** 0.5
    if max(spent, foreseen) <= FAR_OUT * min(spent, foreseen) or abs(spent - foreseen) <= doubt:
        return ""
    sentence = (
        f"The estimate was too {'low' if spent > foreseen else 'high'}: the first {len(trials):,} trials cost "
        f"{dollars(spent)}, where {dollars(foreseen)} was expected."
    )
    if left := work.trials_outstanding:
        rest = dollars(left * fmean(cost for _, cost in trials))
        sentence += f" At that rate, the {left:,} that are planned so far will cost {rest} more."
    return sentence
