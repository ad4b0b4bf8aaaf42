"""An iteration's trials as the gate sees them, and what the gate asks for next."""

from collections import defaultdict
from dataclasses import replace

from django.db.models import QuerySet

from experiments.gate import Evidence, Plan, Policy, Report, decide
from experiments.models import Iteration, Run, Trial, Work
from experiments.planning.drift import find_drift
from experiments.planning.reuse import evidence_for, samples_by_revision
from experiments.planning.roster import Entry, Fingerprints, roster
from experiments.planning.trials import plan_batch


class Comparison:
    def __init__(self, iteration: Iteration, work: Work) -> None:
        self.iteration, self.work = iteration, work
        self.runs = {run.purpose: run for run in iteration.runs.filter(work=work, state=Run.State.OPEN)}
        self.entries = {entry.name: entry for entry in roster(work.experiment, iteration.problems_edition)}
        self._outdated: set[int] = set()

    @classmethod
    def under_way(cls, work: Work) -> "Comparison | None":
        run = work.runs.filter(state=Run.State.OPEN).exclude(iteration=None).first()
        return cls(run.iteration, work) if run and run.iteration else None

    @property
    def trials(self) -> QuerySet[Trial]:
        return Trial.objects.filter(runs__in=list(self.runs.values()))

    @property
    def new_trials(self) -> QuerySet[Trial]:
        opened = min(run.created_at for run in self.runs.values())
        return self.trials.filter(work=self.work, created_at__gte=opened)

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
        tolerated = self.work.experiment.tolerated_breaks
        policy = Policy(**self.iteration.policy, tolerated_breaks=tolerated, missing=missing)
        return decide(self._evidence(), self.iteration.metrics, policy)

    def _evidence(self) -> list[Evidence]:
        sides = {side: samples_by_revision(run.trials.all(), self._outdated) for side, run in self.runs.items()}
        sides["scouting"] = samples_by_revision(self.iteration.scouting.all())
        fingerprints = {side: Fingerprints(run.version, self.work.identity) for side, run in self.runs.items()}
        before, after = fingerprints[Run.Purpose.BASELINE], fingerprints[Run.Purpose.CANDIDATE]
        live = fingerprints.get(Run.Purpose.LIVE, before)
        evidence = []
        for entry in self.entries.values():
            category = entry.category
            lists = {side: found[entry.revision_id] for side, found in sides.items()}
            live_is = {after[category]: "candidate", before[category]: "parent"}.get(live[category], "neither")
            evidence.append(evidence_for(entry, touched=before[category] != after[category], live_is=live_is, **lists))
        return evidence
