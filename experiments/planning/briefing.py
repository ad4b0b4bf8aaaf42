"""What the database has for the optimizer. Only training trials are read, and only the gate's sentence for it."""

from collections.abc import Mapping

from django.db.models import Q

from experiments.gate import summarize, trial_score
from experiments.models import Experiment, InvalidProposal, Iteration, ProblemRevision, Trial, Version
from experiments.optimizer.findings import Attempt, Findings, TrainingTrial
from experiments.pipelines.base import Diagnosis
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.reuse import Finished, evidence_for, samples
from experiments.planning.roster import Entry
from experiments.planning.summary import means

MAX_FAILURES = 200
MAX_ATTEMPTS = 30
MAX_INVALID = 3


def gather_findings(experiment: Experiment, parent: Version, shown: Mapping[Entry, list[Finished]]) -> Findings:
    weights = experiment.metrics
    # A retired held-out problem may come back, so it is still kept from the optimizer.
    problems = experiment.problem_set.problems.filter(Q(retired=False) | Q(revision__split="held-out"))
    revisions = ProblemRevision.objects.filter(pk__in=problems.values("revision")).select_related("problem")
    summary = summarize([evidence_for(entry, candidate=samples(trials)) for entry, trials in shown.items()], weights)
    return Findings(
        parent=parent.spec,
        weights=weights,
        problems=[revision.spec() for revision in revisions],
        scores={category: scores for category, group in summary["categories"].items() if (scores := means(group))},
        failures=_failures(experiment, [trial for trials in shown.values() for trial in trials]),
        attempts=_attempts(experiment, parent),
    )


def tried_versions(experiment: Experiment) -> list[VersionSpec]:
    versions = experiment.versions.filter(Q(proposed_in__number__isnull=False) | Q(activations__isnull=False))
    return [version.spec for version in Version.objects.filter(pk__in=versions.values("pk"))]


def _failures(experiment: Experiment, trials: list[Finished]) -> list[TrainingTrial]:
    weights = experiment.metrics
    quality = {name: metric for name, metric in weights.items() if metric.is_quality}
    scores = {
        trial.id: trial_score(trial.metrics, trial.crashed, weights)
        for trial in trials
        if trial.crashed or not quality or any(trial.metrics[name] < metric.high for name, metric in quality.items())
    }
    worst = sorted(scores, key=lambda trial_id: (scores[trial_id], trial_id))[:MAX_FAILURES]
    rows = Trial.objects.filter(revision__split="train").select_related("revision__problem", "trace").in_bulk(worst)
    return [
        TrainingTrial(
            trial.pk,
            trial.revision.spec(),
            trial.status,
            scores[trial.pk],
            trial.metrics,
            trial.trace.data,
            [Diagnosis(**diagnosis) for diagnosis in trial.diagnoses],
        )
        for trial in (rows[trial_id] for trial_id in worst)
    ]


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
