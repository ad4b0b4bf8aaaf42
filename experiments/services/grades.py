"""People's grades of answers, how well a judge agrees with them, and verdicts whose grades have changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, Min, OuterRef
from pydantic import JsonValue

from experiments.checks.base import Answer
from experiments.checks.grader import counted_value, value_of
from experiments.checks.judge import JUDGE, Judge
from experiments.checks.statistics import agreement
from experiments.checks.table import GRADING_SETTINGS
from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Iteration, Measurement, Run, Trial
from experiments.models.bulk import in_chunks
from experiments.pipelines.grading import UNGRADED
from experiments.pipelines.registry import build_pipeline
from experiments.planning.regrading import behind, store_grades, stored_answers
from experiments.problems.schema import Table, validated
from experiments.services.experiments import as_weights, check_judge, current_problems

UNSEEN: Any = object()


class GivenChecks(Table):
    check: str = ""
    rubric: str = ""
    checks: list[dict[str, JsonValue]] = []
    judge: str = ""


@transaction.atomic
def correct(
    trial: Trial, name: str, value: float | None, by: User, *, blind: bool = False, seen: float | None = UNSEEN
) -> int:
    """Grade the trial's answer for the metric `name`, or with None take that back. Returns how many trials changed.

    It holds for every trial that gives the same answer to the same case. `seen` is the grade that the person saw.
    """
    experiment = Experiment.objects.lock(trial.experiment_id)
    entries = {entry["name"]: entry for entry in grades_of(trial)}
    if not entries:
        raise InputError(f"No check has graded trial {trial.pk}, so there is no grade to correct.")
    if name not in entries:
        raise InputError(f"Trial {trial.pk} has no grade called {name[:60]!r}. It has {', '.join(entries)}.")
    if value is not None and not 0 <= value <= 1:
        raise InputError("A grade is a number from 0, which fails, to 1, which passes.")
    if entries[name]["value"] is None and not entries[name].get("error"):
        raise InputError(f"The check {name!r} was skipped on this case, so there is no grade to correct.")
    if seen is not UNSEEN and seen != counted_value(entries[name]):
        raise Conflict("This grade has changed since you saw it. Look at it again.")
    answer = {"revision_id": trial.revision_id, "answer_digest": trial.answer_digest}
    experiment.corrections.create(**answer, name=name, value=value, blind=blind, trial=trial, user=by)
    changed = store_grades(experiment, stored_answers(experiment.trials.filter(**answer).exclude(status=UNGRADED)))
    return len(changed)


def with_present_grades(run: Run) -> Run:
    """Call it before showing a run's summary. One trial may serve many runs, so a correction only clears theirs."""
    if run.summary is None and run.state != Run.State.OPEN:
        from experiments.planning.summary import refresh_summaries

        with transaction.atomic():
            refresh_summaries(Experiment.objects.lock(run.experiment_id), pk=run.pk)
        run.refresh_from_db(fields=["summary", "state", "work"])
    return run


def grades_of(trial: Trial) -> list[dict[str, Any]]:
    """As stored now. See `checks.grader` for what an entry holds."""
    stored = Trial.objects.filter(pk=trial.pk).exclude(answer_digest="")
    return stored.values_list("trace__data__grades", flat=True).first() or []


@dataclass(frozen=True)
class Dealt:
    """An answer to grade blind, with all that the judge was given to grade it by."""

    trial_id: int
    check: str
    rubric: str
    columns: dict[str, str]
    expected: str
    answer: str

    @property
    def shown(self) -> list[tuple[str, str]]:
        return [(name, text) for name, text in (*self.columns.items(), ("expected", self.expected)) if text]


def deal(experiment: Experiment, name: str) -> Dealt | None:
    """One that no person has graded blind. To leave out corrected ones would hide the judge's misses."""
    judge = _judge(experiment, name)
    same = {"revision": OuterRef("revision"), "answer_digest": OuterRef("answer_digest")}
    ungraded = experiment.trials.filter(~Exists(experiment.corrections.filter(**same, name=name, blind=True)))
    drawn = ungraded.filter(metrics__has_key=name).exclude(answer_digest="").order_by("?").values_list("id").first()
    if drawn is None:
        return None
    trial = Trial.objects.select_related("trace", "version", "revision__problem").get(pk=drawn[0])
    problem, trace = trial.revision.spec(), trial.trace.data
    prompt = "\n".join(trial.version.spec.for_category(problem.category).templates.values())
    columns, expected = judge.shown_columns(problem, prompt), judge.read(value_of(judge, problem))
    return Dealt(trial.pk, name, judge.filled_rubric(problem), columns, expected, Answer.of(trace).with_calls)


def judges_agreement(experiment: Experiment) -> list[dict[str, Any]]:
    """For each judge check, against people's blind grades.

    Corrections made from a trace are left out: people make those where the judge is wrong, so they are no fair sample.
    """
    grader = experiment.pipeline.grader
    figures = []
    for judge in grader.judges:
        given = experiment.corrections.filter(name=judge.name)
        first_blind = given.filter(blind=True).values("revision", "answer_digest").annotate(first=Min("trial"))
        trial_ids, pairs, waiting = [row["first"] for row in first_blind], [], 0
        for chunk in in_chunks(trial_ids):
            for entries in Trial.objects.filter(pk__in=chunk).values_list("trace__data__grades", flat=True):
                entry = next((entry for entry in entries if entry.get("by") == grader.identity_of(judge)), None)
                if entry is None:
                    waiting += 1
                elif "correction" in entry and entry["value"] is not None:
                    pairs.append((entry["correction"]["value"] == 1, entry["value"] == 1))
        found = {"check": judge.name, "judge": grader.models[JUDGE], "awaiting_regrade": waiting, **agreement(pairs)}
        figures.append(found | {"sentence": _agreement_sentence(found)})
    return figures


def _agreement_sentence(found: Mapping[str, Any]) -> str:
    subject = "The judge" if found["check"] == "correctness" else f"The judge of {found['check']}"
    agreed, kappa = found["agreed"], found["kappa"]
    if not found["graded"]:
        return f"{subject} is not checked: no person has graded a sample of its answers."
    return (
        f"{subject} agrees with people on {agreed['count']:,} of {agreed['of']:,} answers graded blind "
        f"({agreed['low']:.0%} to {agreed['high']:.0%})"
        + (f", with a kappa of {kappa['value']:.2f} ({kappa['low']:.2f} to {kappa['high']:.2f})." if kappa else ".")
    )


def _judge(experiment: Experiment, name: str) -> Judge:
    for check in experiment.pipeline.grader.judges:
        if check.name == name and isinstance(check, Judge):
            return check
    raise InputError(f"{experiment} has no judge check called {name[:60]!r}.")


def about_grades(iteration: Iteration) -> dict[str, Any]:
    """What a reader of the verdict should know about the grades under it."""
    measurement = iteration.measurement
    if measurement is None or not iteration.experiment.pipeline.grader:
        return {"regraded": 0, "judges": [], "grade_notes": []}
    regraded, corrected = measurement.regraded_trials().count(), measurement.report.get("corrected", 0)
    judges = judges_agreement(iteration.experiment)
    notes = [
        f"Since this verdict, the grades of {regraded:,} of its trials have changed." if regraded else "",
        f"It counts a person's grade in place of a check's on {corrected:,} of its trials." if corrected else "",
        *(judge["sentence"] for judge in judges),
    ]
    return {"regraded": regraded, "judges": judges, "grade_notes": list(filter(None, notes))}


def recompute(iteration: Iteration) -> Measurement:
    from experiments.planning import measurement

    return measurement.recompute(iteration)


def grading_settings(experiment: Experiment) -> dict[str, Any]:
    return {name: experiment.settings[name] for name in GRADING_SETTINGS if experiment.settings.get(name)}


def overview(experiment: Experiment) -> dict[str, Any]:
    experiment.study_cases()
    grader, metrics = experiment.pipeline.grader, experiment.metrics
    checks = [
        check.keys.model_dump() | {"name": check.name, "meaning": check.meaning, "weight": metrics[check.name].weight}
        for check in grader.checks
    ]
    return {
        "checks": checks,
        "judge": grader.models.get(JUDGE),
        "answers": experiment.trials.exclude(answer_digest="").count(),
        "behind": behind(experiment.trials.all(), grader).count(),
        "judges": judges_agreement(experiment),
    }


@transaction.atomic
def change_checks(experiment: Experiment, given: Mapping[str, Any]) -> bool:
    """For an experiment that has no file. `given` replaces its `check` or `checks`, `rubric` and `judge`."""
    experiment = Experiment.objects.lock(experiment.pk)
    if experiment.source_file:
        raise InputError(f"The checks of {experiment} come from {experiment.source_file}. Change them there.")
    if not experiment.pipeline.grader:
        raise InputError(f"The {experiment.pipeline_kind} pipeline has no checks.")
    validated(GivenChecks, given)
    settings = {name: value for name, value in experiment.settings.items() if name not in (*GRADING_SETTINGS, "folder")}
    settings |= {name: given[name] for name in GRADING_SETTINGS if given.get(name)}
    settings.setdefault(
        JUDGE, experiment.settings.get(JUDGE) or next(iter(experiment.live_version.spec.models.values()))
    )
    pipeline = build_pipeline(experiment.pipeline_kind, settings)
    if not pipeline.grader.judges:
        del settings[JUDGE]
    old_checks, old_metrics = experiment.pipeline.grader.metrics, experiment.metrics
    if not experiment.revise(settings=settings):
        return False
    check_judge(experiment)
    pipeline.check(experiment.live_version.spec, current_problems(experiment))
    # Weights that were set on the site stay, unless the check's own weight has changed.
    metrics = {name: metric for name, metric in old_metrics.items() if name not in old_checks}
    for name, metric in pipeline.grader.metrics.items():
        metrics[name] = old_metrics[name] if old_checks.get(name) == metric else metric
    if not any(metric.weight for metric in metrics.values()):
        raise InputError("At least one weight must differ from zero.")
    experiment.revise(weights=as_weights(metrics))
    return True
