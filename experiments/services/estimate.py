"""What work will cost, before any of it is done."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.utils import timezone

from experiments import gate
from experiments.models import Experiment, Version
from experiments.models.versions import is_simulated_spec, tidied
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.campaign import briefing_size
from experiments.planning.reuse import baseline_and_scouting, evidence_for, reusable, samples
from experiments.planning.roster import Fingerprints, roster
from experiments.providers.registry import check_spec, price
from experiments.providers.usage import CHARACTERS_PER_TOKEN
from experiments.services.start import MAX_SEEDS, MAX_STEPS, check_count

RECENT_TRIALS = 500
SAMPLED_PROBLEMS = 900
SAMPLED_TRIALS = 3000
GUESSED_PROBLEM_TOKENS = 200
GUESSED_REPLY_TOKENS = 400
OPTIMIZER_TOKENS = (10_000, 1000)


@dataclass(frozen=True)
class Estimate:
    trials: int
    max_trials: int
    tokens: int | None
    cost: float | None
    detectable_gain: float | None
    measured: bool  # The cost of a trial comes from earlier ones, not from a guess.
    simulated: bool

    @property
    def sentence(self) -> str:
        trials = f"{self.trials:,} trials"
        if self.max_trials > self.trials:
            trials = f"About {trials} (at most {self.max_trials:,})"
        if self.simulated and not self.cost:
            cost = "simulated and free"
        elif self.cost == 0:
            cost = "free"
        elif self.cost is None:
            cost = "cost unknown" + (f", about {self.tokens:,} tokens" if self.tokens else "")
        else:
            cost = f"about ${self.cost:,.2f}" + ("" if self.measured else " (a guess until trials have run)")
        if not self.detectable_gain:
            return f"{trials}, {cost}."
        return f"{trials}, {cost}. The smallest gain in M that it could detect is about {self.detectable_gain:.2g}."


def estimate_run(experiment: Experiment, seeds: int) -> Estimate:
    check_count(seeds, "seeds", MAX_SEEDS)
    live = experiment.live_version.spec
    trials = experiment.problem_set.current_revisions().count() * seeds
    gain = _gate_estimate(experiment, live, None, {"seeds": seeds}).detectable_gain
    return _priced(experiment, live, trials, trials, gain)


def estimate_verdict(
    experiment: Experiment,
    candidate: VersionSpec | None = None,
    parent: VersionSpec | None = None,
    policy: dict[str, Any] | None = None,
) -> Estimate:
    """Without a candidate, for a change that touches every problem."""
    parent = parent or experiment.live_version.spec
    found = _gate_estimate(experiment, parent, candidate, policy or {})
    return _priced(experiment, candidate or parent, found.expected_trials, found.max_trials, found.detectable_gain)


def estimate_campaign(experiment: Experiment, steps: int, model: str | None = None) -> Estimate:
    check_count(steps, "steps", MAX_STEPS)
    model = model or experiment.optimizer_model
    check_spec(model)
    live = experiment.live_version.spec
    found = _gate_estimate(experiment, live, None, {})
    problems, seeds = briefing_size(experiment.problem_set.current_revisions().filter(split="train").count())
    briefing = problems * seeds
    expected = briefing + found.baseline_trials + steps * (found.expected_trials - found.baseline_trials)
    optimizer_cost = price(model, *(steps * tokens for tokens in OPTIMIZER_TOKENS), billing=experiment.billing)
    most = steps * (briefing + found.max_trials)
    return _priced(experiment, live, expected, most, found.detectable_gain, optimizer_cost)


def estimate_regrade(experiment: Experiment) -> Estimate:
    """At most: a judge whose rubric is unchanged isn't asked again."""
    experiment.study_cases()
    grader = experiment.pipeline.grader
    answers = experiment.trials.exclude(answer_digest="")
    count = answers.filter(~Q(graded_by=grader.identity) | Q(status=RUNTIME_ERROR)).count()
    calls, prompt = count * len(grader.judges), GUESSED_PROBLEM_TOKENS + GUESSED_REPLY_TOKENS
    costs = [price(model, prompt, GUESSED_REPLY_TOKENS, billing=experiment.billing) for model in grader.models.values()]
    cost = None if calls and None in costs else calls * sum(each or 0.0 for each in costs)
    tokens = calls * (prompt + GUESSED_REPLY_TOKENS)
    return Estimate(count, count, tokens or None, cost, None, measured=False, simulated=grader.is_simulated)


def _gate_estimate(
    experiment: Experiment, parent: VersionSpec, candidate: VersionSpec | None, policy: dict[str, Any]
) -> gate.Estimate:
    entries = roster(experiment, experiment.problem_set.edition)
    identity = experiment.pipeline.identity()
    before = _unsaved(experiment, parent)
    touched = set(entries)
    if candidate is not None:
        old, new = Fingerprints(before, identity), Fingerprints(_unsaved(experiment, candidate), identity)
        touched = {entry for entry in entries if old[entry.category] != new[entry.category]}
    aimed_at = timezone.now() if len(touched) < len(entries) else None
    # A large set is estimated from an even sample, so that a page can show its estimate at once.
    sample = [entry for entry in entries if entry in touched][:: len(touched) // SAMPLED_PROBLEMS + 1]
    scale = len(touched) / len(sample) if sample else 1
    known = reusable(experiment, before, identity, sample, latest=SAMPLED_TRIALS)
    evidence = []
    for entry, trials in known.items():
        baseline, scouting = baseline_and_scouting(trials, aimed_at)
        evidence.append(evidence_for(entry, baseline=samples(baseline), scouting=samples(scouting)))
    untouched = [entry for entry in entries if entry not in touched]
    evidence += [evidence_for(entry, touched=False) for entry in untouched[: round(len(untouched) / scale)]]
    found = gate.estimate(evidence, experiment.metrics, gate.Policy.of(policy))
    return gate.Estimate(
        expected_trials=round(found.expected_trials * scale),
        max_trials=round(found.max_trials * scale),
        baseline_trials=round(found.baseline_trials * scale),
        detectable_gain=found.detectable_gain and found.detectable_gain / scale**0.5,
    )


def _unsaved(experiment: Experiment, spec: VersionSpec) -> Version:
    return Version(experiment=experiment, content=tidied(spec).as_dict(), simulated=is_simulated_spec(spec))


def _priced(
    experiment: Experiment, spec: VersionSpec, trials: int, most: int, gain: float | None, extra: float | None = 0.0
) -> Estimate:
    rows = experiment.trials.done().order_by("-id").values_list("tokens", "cost", "resolved_models")[:RECENT_TRIALS]
    models = {*spec.models.values(), *experiment.pipeline.grader.models.values()}
    alike = [(tokens, cost) for tokens, cost, used in rows if set(used) <= models]
    tokens: float | None
    if alike:
        tokens = sum(tokens for tokens, _ in alike) / len(alike)
        costs = [cost for _, cost in alike if cost is not None]
        cost = sum(costs) / len(costs) if costs else None
    else:
        tokens, cost = _guess(experiment, spec)
    return Estimate(
        trials=trials,
        max_trials=most,
        tokens=round(tokens * trials) if tokens else None,
        cost=None if cost is None or extra is None else cost * trials + extra,
        detectable_gain=gain,
        measured=bool(alike),
        simulated=is_simulated_spec(spec),
    )


def _guess(experiment: Experiment, spec: VersionSpec) -> tuple[float | None, float | None]:
    """Tokens and cost of one trial, at the price of the dearest of its models."""
    if not spec.models:
        return None, None
    calls = experiment.pipeline.calls_per_trial
    prompt = (max(map(len, spec.templates.values())) + len(spec.tools)) // CHARACTERS_PER_TOKEN + GUESSED_PROBLEM_TOKENS
    models = {*spec.models.values(), *experiment.pipeline.grader.models.values()}
    prices = [price(model, prompt, GUESSED_REPLY_TOKENS, billing=experiment.billing) for model in models]
    cost = None if None in prices else calls * max(each or 0.0 for each in prices)
    return calls * (prompt + GUESSED_REPLY_TOKENS), cost
