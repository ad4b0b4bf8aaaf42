"""Bringing a verdict up to date with changed cases. No trial that it had is ever drawn again."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Max, QuerySet

from experiments.models import Experiment, Iteration, ProblemRevision, Trace, Trial, Work
from experiments.models.bulk import among, in_chunks, insert_rows
from experiments.pipelines.grading import UNGRADED
from experiments.planning.opening import ByRevision, open_runs
from experiments.problems.rows import as_text

Corrected = dict[ProblemRevision, int]  # Each with the id of the revision whose answers still serve.


def changed_revisions(experiment: Experiment, edition: int) -> tuple[Corrected, list[ProblemRevision]]:
    """Those that have come since the edition: the ones where only `expected` has changed, and the others."""
    then, now = experiment.problem_set.revisions_at(edition), experiment.problem_set.current_revisions()
    gone = {revision.problem_id: revision for revision in then.exclude(pk__in=now.values("pk"))}
    # A command is handed `expected`, so its answer may depend on it.
    is_blind = bool(experiment.pipeline.grader) and experiment.pipeline_kind != "command"
    corrected, new = {}, []
    for revision in now.exclude(pk__in=then.values("pk")).select_related("problem"):
        old = gone.get(revision.problem_id)
        if is_blind and old and _question(old) == _question(revision):
            corrected[revision] = old.pk
        else:
            new.append(revision)
    return corrected, new


def reopen(iteration: Iteration, work: Work) -> None:
    """Open its runs on the present cases, with its own trials first of all. The caller holds the experiment's lock."""
    corrected, new = changed_revisions(work.experiment, iteration.problems_edition)
    if iteration.kept_back is not None:  # Its search never used a case that came later.
        iteration.kept_back += [revision.problem.name for revision in new if revision.number == 1]
    present = set(work.experiment.problem_set.current_revisions().values_list("id", flat=True))
    own: dict[int, ByRevision] = defaultdict(dict)
    # Every earlier run, so that taking a case out and putting it back draws nothing again.
    for run in iteration.runs.filter(work__identity=work.identity).defer("summary").order_by("id"):
        own[run.version_id] |= _by_revision(run.trials.done())
    scouting = _carried(_by_revision(iteration.scouting.all()), corrected, present)
    open_runs(iteration, work, {version: _carried(trials, corrected, present) for version, trials in own.items()})
    iteration.scouting.remove(*iteration.scouting.filter(revision__in=among([*scouting, *(r.pk for r in corrected)])))
    rows = ((pk,) for ids in scouting.values() for pk in ids)
    insert_rows(Iteration.scouting.through(iteration=iteration), ["trial_id"], rows)


def _question(revision: ProblemRevision) -> object:
    return revision.category, {name: value for name, value in revision.data.items() if name != "expected"}


def _by_revision(trials: QuerySet[Trial]) -> ByRevision:
    grouped: ByRevision = {}
    for revision_id, pk in trials.values_list("revision", "id"):
        grouped.setdefault(revision_id, []).append(pk)
    return grouped


def _carried(own: ByRevision, corrected: Corrected, present: set[int]) -> ByRevision:
    carried = {revision_id: ids for revision_id, ids in own.items() if revision_id in present}
    for new, old in corrected.items():
        if old in own and new.pk not in carried:
            carried[new.pk] = _same_answers(own[old], new)
    return carried


def _same_answers(trial_ids: Sequence[int], revision: ProblemRevision) -> list[int]:
    """Copies of the trials for the corrected revision. They are graded before the gate reads them."""
    copies = dict(Trace.objects.filter(trial__revision=revision).values_list("data__copied_from", "trial"))
    for chunk in in_chunks([pk for pk in trial_ids if pk not in copies]):
        for trial in Trial.objects.filter(pk__in=chunk).select_related("trace").order_by("seed"):
            original, created_at, trace = trial.pk, trial.created_at, trial.trace.data
            if trial.answer_digest:
                graded = {entry["name"] for entry in trace.pop("grades", ())}
                trace.pop("earlier_grades", None)
                trial.metrics = {name: value for name, value in trial.metrics.items() if name not in graded}
                trial.status, trial.graded_by, trial.corrected = UNGRADED, "", None
            if "expected" in trace:
                trace["expected"] = as_text(revision.data.get("expected"))
            taken = revision.trials.filter(experiment=trial.experiment_id, fingerprint=trial.fingerprint)
            trial.seed = taken.aggregate(last=Max("seed", default=0))["last"] + 1
            trial.id, trial.revision, trial._state.adding = None, revision, True
            trial.save()
            Trial.objects.filter(pk=trial.pk).update(created_at=created_at)
            Trace.objects.create(trial_id=trial.pk, data=trace | {"copied_from": original})
            copies[original] = trial.pk
    return [copies[pk] for pk in trial_ids]
