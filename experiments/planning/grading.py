"""What the answers of a run or a verdict show, beside their scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from django.db.models import Count, QuerySet

from experiments.checks.statistics import label_scores
from experiments.models import Run, Trial

MANY = 0.1  # Of one side's trials.
NO_ANSWER = {"cut-off": "cut off at the token limit", "empty": "empty", "refusal": "refused"}
SIDES = {Run.Purpose.BASELINE: "before", Run.Purpose.CANDIDATE: "after"}
LabelCounts = dict[int, Counter[tuple[str, str]]]  # revision → how often each pair of expected and given label came


def answers_of_run(run: Run) -> dict[str, Any]:
    trials = run.trials.done()
    unanswered = _unanswered(trials)
    warning = f"{_warning(unanswered, '')} {_unreported(run)}".strip()
    if trials.exclude(graded_by="").values("graded_by").distinct().count() > 1:
        warning += " Only some of its answers have the present checks' grades. `kibitzer regrade` grades the rest."
    return {"unanswered": unanswered, "warning": warning.strip(), "labels": _scores(_label_counts(trials))}


def answers_of_verdict(runs: Mapping[str, Run]) -> dict[str, Any]:
    """Labels are compared on the problems that both sides have tried."""
    sides = {name: runs[purpose].trials.done() for purpose, name in SIDES.items()}
    unanswered = {name: _unanswered(trials) for name, trials in sides.items()}
    counts = {name: _label_counts(trials) for name, trials in sides.items()}
    shared = counts["before"].keys() & counts["after"].keys()
    labels = {name: _scores({revision: found[revision] for revision in shared}) for name, found in counts.items()}
    warnings = [_warning(found, f" {name} the change") for name, found in unanswered.items()]
    warnings.append(_unreported(runs[Run.Purpose.CANDIDATE]))
    return {
        "unanswered": unanswered,
        "warning": " ".join(filter(None, warnings)),
        "labels": labels if shared else None,
        "corrected": Trial.objects.filter(runs__in=list(runs.values()), corrected=True).distinct().count(),
    }


def _unanswered(trials: QuerySet[Trial]) -> dict[str, int]:
    counts = dict.fromkeys(["trials", *NO_ANSWER], 0)
    for diagnoses, count in trials.exclude(answer_digest="").values_list("diagnoses").annotate(Count("id")):
        counts["trials"] += count
        for kind in {diagnosis["kind"] for diagnosis in diagnoses} & NO_ANSWER.keys():
            counts[kind] += count
    return counts


def _warning(unanswered: Mapping[str, int], when: str) -> str:
    kinds = {words: unanswered[kind] for kind, words in NO_ANSWER.items() if unanswered[kind]}
    if sum(kinds.values()) < max(MANY * unanswered["trials"], 2):
        return ""
    listed = " and ".join(f"{count:,} {'was' if count == 1 else 'were'} {words}" for words, count in kinds.items())
    return f"Of {unanswered['trials']:,} replies{when}, {listed}."


def _unreported(run: Run) -> str:
    """A program may leave a metric out on some cases. If it does on all, a name is probably mistyped."""
    experiment, trials = run.experiment, run.trials.exclude(metrics={})
    if not experiment.runs_users_program or not trials.exists():
        return ""
    own = sorted(run.work.weights.keys() - experiment.pipeline.grader.metrics.keys())
    absent = [
        name for name in own if run.work.weights[name]["weight"] and not trials.filter(metrics__has_key=name).exists()
    ]
    return f"No trial reported {' or '.join(map(repr, absent))}, so the score leaves that out." if absent else ""


def _label_counts(trials: QuerySet[Trial]) -> LabelCounts:
    counts: LabelCounts = defaultdict(Counter)
    labelled = trials.exclude(expected_label="").values_list("revision", "expected_label", "given_label")
    for revision, expected, given, count in labelled.annotate(Count("id")):
        counts[revision][expected, given] = count
    return counts


def _scores(counts: LabelCounts) -> dict[str, Any] | None:
    """Each problem weighs 1 however many seeds it had, as in the score."""
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for pairs in counts.values():
        for pair, count in pairs.items():
            weights[pair] += count / pairs.total()
    return label_scores(weights) if weights else None
