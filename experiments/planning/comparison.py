"""An iteration's trials as the gate sees them, and what the gate asks for next."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from django.db.models import Q, QuerySet

from experiments.gate import Evidence, Plan, Policy, Report, decide
from experiments.models import Iteration, Measurement, Run, Trial, Work
from experiments.planning.drift import find_drift
from experiments.planning.reuse import evidence_for, samples_by_revision
from experiments.planning.roster import Entry, Fingerprints, roster
from experiments.planning.trials import plan_batch


class Comparison:
    def __init__(self, iteration: Iteration, work: Work, *, closed: bool = False) -> None:
        """`closed` asks for a verdict from the trials that there are."""
        self.iteration, self.work, self._closed = iteration, work, closed
        self.runs = {run.purpose: run for run in iteration.runs.filter(work=work, state=Run.State.OPEN)}
        unscored = next((run.unscored for run in self.runs.values()), None)
        entries = roster(work.experiment, iteration.problems_edition, unscored)
        if iteration.kept_back is not None:  # Whatever their split, the search never used them.
            entries = [entry._replace(split="held-out") for entry in entries]
        self.entries = {entry.name: entry for entry in entries}
        self._outdated: set[int] = set()

    @classmethod
    def under_way(cls, work: Work) -> "Comparison | None":
        run = work.runs.filter(state=Run.State.OPEN).exclude(iteration=None).first()
        return cls(run.iteration, work) if run and run.iteration else None

    @property
    def trials(self) -> QuerySet[Trial]:
        return Trial.objects.filter(runs__in=list(self.runs.values()))

    @property
    def _opened(self) -> datetime:
        return min(run.created_at for run in self.runs.values())

    @property
    def new_trials(self) -> QuerySet[Trial]:
        return self.trials.filter(work=self.work, created_at__gte=self._opened)

    def ask_gate(self, *, stopped: bool = False) -> Plan | Report:
        """`stopped` says that no more trials will come."""
        missing = self.trials.exclude(state=Trial.State.DONE).count() or int(stopped)
        drift = find_drift(self.trials)
        outdated = drift.other_model | drift.other_server
        new = set(self.new_trials.values_list("id", flat=True)) if outdated else set()
        # A server that moved during a pause is taken at its word about the model; an earlier run's is not.
        self._outdated = drift.other_model | (drift.other_server - new)
        if mixed := drift.other_model & new:
            report = self._decide(missing + len(mixed))
            assert isinstance(report, Report)
            return replace(report, sentence=f"No verdict: {drift.sentence}")
        return self._decide(missing)

    def drop_outdated(self) -> None:
        """Let go of reused trials from a model that has since been replaced."""
        for run in self.runs.values() if self._outdated else ():
            outdated = self._outdated.intersection(run.trials.values_list("id", flat=True))
            run.trials.remove(*outdated)
            run.planned -= len(outdated)
            run.save(update_fields=["planned"])

    def carry_out(self, plan: Plan, work: Work) -> None:
        wanted: dict[str, dict[Entry, int]] = defaultdict(dict)
        for request in plan.trials:
            wanted[request.side][self.entries[request.problem]] = request.more
        plan_batch(work, [(self.runs[side], counts) for side, counts in wanted.items()])

    def _decide(self, missing: int) -> Plan | Report:
        policy = Policy.of(
            self.iteration.policy,
            tolerated_breaks=self.work.experiment.tolerated_breaks,
            fitted=bool(self.iteration.optimizer_model),
            missing=missing,
            closed=self._closed,
        )
        return decide(self._evidence(), self.iteration.metrics, policy)

    def _unchecked_reused_ids(self) -> set[int]:
        """Trials from earlier work, but for those that fresh ones have borne out in a verdict on this same change."""
        iteration = self.iteration
        same_change = Measurement.objects.filter(
            Q(report__passed=True) | Q(verdict="worse"),
            iteration__parent=iteration.parent_id,
            iteration__candidate=iteration.candidate_id,
        )
        earlier = self.trials.filter(created_at__lt=self._opened)
        if self.work.options.get("top_up"):  # Checking its own trials would be a chance to replace them.
            earlier = earlier.exclude(measurements__iteration=iteration).exclude(work__runs__iteration=iteration)
        reused = set(earlier.values_list("id", flat=True))
        return reused - set(Trial.objects.filter(measurements__in=same_change).values_list("id", flat=True))

    def _evidence(self) -> list[Evidence]:
        reused = self._unchecked_reused_ids()
        sides = {
            side: samples_by_revision(run.trials.filter(outdated=False), self._outdated, reused)
            for side, run in self.runs.items()
        }
        labels = dict(self.trials.exclude(expected_label="").values_list("revision", "expected_label"))
        sides["scouting"] = samples_by_revision(self.iteration.scouting.all())
        fingerprints = {side: Fingerprints(run.version, self.work.identity) for side, run in self.runs.items()}
        before, after = fingerprints[Run.Purpose.BASELINE], fingerprints[Run.Purpose.CANDIDATE]
        live = fingerprints.get(Run.Purpose.LIVE, before)
        evidence = []
        for entry in self.entries.values():
            category = entry.category
            lists = {side: found[entry.revision_id] for side, found in sides.items()}
            live_is = {after[category]: "candidate", before[category]: "parent"}.get(live[category], "neither")
            touched, label = before[category] != after[category], labels.get(entry.revision_id, "")
            evidence.append(evidence_for(entry, touched=touched, label=label, live_is=live_is, **lists))
        return evidence
