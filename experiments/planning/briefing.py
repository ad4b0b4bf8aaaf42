"""What the database has for the optimizer. Only training trials are read, and only the gate's sentence for it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import fmean

from django.db.models import Q

from experiments.digest import digest
from experiments.gate import summarize, trial_score
from experiments.metric import Metric
from experiments.models import Experiment, InvalidProposal, Iteration, ProblemRevision, Trial, Version
from experiments.optimizer.asking import SUCCESSES_SHOWN
from experiments.optimizer.findings import Attempt, Findings, TrainingTrial
from experiments.pipelines.base import Diagnosis
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.reuse import Finished, evidence_for, samples
from experiments.planning.roster import Entry
from experiments.planning.summary import means

MAX_FAILURES = 200
MAX_ATTEMPTS = 30
MAX_INVALID = 3


def gather_findings(
    experiment: Experiment, parent: Version, edition: int | None = None, kept_back: Collection[str] = ()
) -> Findings:
    """All but the trials. Problems that are `kept_back` are hidden as held-out ones are."""
    problem_set = experiment.problem_set
    current = problem_set.revisions_at(problem_set.edition if edition is None else edition)
    problems = {revision.problem.name: revision.spec() for revision in current.select_related("problem")}
    held_out = problem_set.problems.filter(revision__split="held-out").exclude(pk__in=current.values("problem"))
    revisions = ProblemRevision.objects.filter(pk__in=held_out.values("revision")).select_related("problem")
    retired = {revision.problem.name: revision.spec() for revision in revisions}
    problems |= {name: replace(problems[name], split="held-out") for name in kept_back} | retired
    attempts = _attempts(experiment, parent)
    return Findings(parent.spec, experiment.metrics, list(problems.values()), attempts=attempts, retired=set(retired))


def with_trials(findings: Findings, shown: Mapping[Entry, list[Finished]], seed: str) -> Findings:
    """The worst failures and a few successes. The `seed` chooses among equals, so that each step sees others."""
    weights = findings.weights
    summary = summarize([evidence_for(entry, candidate=samples(trials)) for entry, trials in shown.items()], weights)
    trials = sorted((trial for found in shown.values() for trial in found), key=lambda trial: digest([seed, trial.id]))
    has_quality = any(metric.is_quality for metric in weights.values())
    passed = {trial.id for trial in trials if has_quality and quality_of(trial.metrics, trial.crashed, weights) >= 1}
    successes = [trial.id for trial in trials if trial.id in passed][:SUCCESSES_SHOWN]
    trials.sort(key=lambda trial: trial_score(trial.metrics, trial.crashed, weights))
    failures = [trial.id for trial in trials if trial.id not in passed][:MAX_FAILURES]
    rows = training_trials(failures + successes, weights)
    return replace(
        findings,
        scores={category: scores for category, group in summary["categories"].items() if (scores := means(group))},
        failures=[rows[trial] for trial in failures],
        successes=[rows[trial] for trial in successes],
    )


def quality_of(metrics: Mapping[str, float], crashed: bool, weights: Mapping[str, Metric]) -> float:
    """A trial's share of full marks, costs apart. Failing a check that is a must leaves none."""
    shares = [
        (metric, min((metrics[name] - metric.low) / (metric.high - metric.low), 1))
        for name, metric in weights.items()
        if metric.is_quality and name in metrics and metric.high > metric.low
    ]
    if crashed or any(metric.must and share < 1 for metric, share in shares):
        return 0.0
    return fmean([share for _, share in shares] or [1.0])


def tried_versions(experiment: Experiment) -> list[VersionSpec]:
    versions = experiment.versions.filter(Q(proposed_in__number__isnull=False) | Q(activations__isnull=False))
    return [version.spec for version in Version.objects.filter(pk__in=versions.values("pk"))]


def training_trials(ids: list[int], weights: Mapping[str, Metric]) -> dict[int, TrainingTrial]:
    rows = Trial.objects.filter(revision__split="train").select_related("revision__problem", "trace").in_bulk(ids)
    return {
        trial.pk: TrainingTrial(
            trial.pk,
            trial.revision.spec(),
            trial.status,
            trial_score(trial.metrics, trial.crashed, weights),
            trial.metrics,
            trial.trace.data,
            [Diagnosis(**diagnosis) for diagnosis in trial.diagnoses],
        )
        for trial in rows.values()
    }


def _attempts(experiment: Experiment, parent: Version) -> list[Attempt]:
    iterations = (
        experiment.iterations.exclude(item=None)
        .exclude(measurement=None)
        .select_related("parent", "candidate", "measurement", "item__decision")
        .prefetch_related("item__comments")
        .order_by("-id")[:MAX_ATTEMPTS]
    )
    invalid = InvalidProposal.objects.filter(campaign__experiment=experiment, repaired=False).order_by("-id")[
        :MAX_INVALID
    ]
    dated = [(iteration.created_at, _attempt(iteration)) for iteration in iterations]
    dated += [
        (proposal.created_at, Attempt(parent.spec, None, "", f"refused. {proposal.text}")) for proposal in invalid
    ]
    return [attempt for _, attempt in sorted(dated, key=lambda pair: pair[0])]


def _attempt(iteration: Iteration) -> Attempt:
    assert iteration.item is not None and iteration.measurement is not None
    verdict = f"{iteration.measurement.verdict}. {iteration.measurement.report['optimizer_sentence']}"
    comments = [comment.text for comment in iteration.item.comments.all()]
    if decision := getattr(iteration.item, "decision", None):
        verdict += f" A reviewer {decision} it."
        comments += [decision.reason] if decision.reason else []
    return Attempt(iteration.parent.spec, iteration.candidate.spec, iteration.reason, verdict, comments)
