"""What work will cost, before any of it is done."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Q
from django.utils import timezone

from experiments import gate
from experiments.checks.base import Answer
from experiments.checks.judge import JUDGE
from experiments.gate.forecast import tried_first
from experiments.gate.screening import LARGE_SAMPLE
from experiments.metric import Scale
from experiments.models import Experiment, Iteration, StoredReply
from experiments.models.work import DEFAULT_BUDGET, DEFAULT_UNPRICED_TRIALS
from experiments.optimizer.briefing import LIMIT
from experiments.optimizer.instructions import INSTRUCTIONS
from experiments.optimizer.propose import ROLE as OPTIMIZER
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.pipelines.prompts import VersionSpec
from experiments.planning import pricing
from experiments.planning.campaign import briefing_size
from experiments.planning.pricing import EarlierCalls, Quote, Sending, quote_calls, quote_trial
from experiments.planning.reuse import baseline_and_scouting, evidence_for, reusable, samples
from experiments.planning.roster import Entry, quoted_in, roster
from experiments.planning.search_budget import expected_purse
from experiments.providers.base import Request
from experiments.providers.registry import check_spec
from experiments.providers.usage import CHARACTERS_PER_TOKEN, likely_tokens
from experiments.services.limits import Limits
from experiments.services.start import MAX_SEEDS, MAX_STEPS, check_count, checked_sweep, search_trials
from experiments.services.sweeps import SweepChoice
from experiments.verdicts import Requirement, dollars

SAMPLED_TRIALS = 6000
RECENT_STEPS = 20
GUESSED_PROPOSAL_TOKENS = 1000
GUESSED_FAILURE_TOKENS = 50  # Of a briefing, for each training problem.
BRIEFED = 30  # A search shows a few problems and its latest attempts, which are as long as so many failures.
NOISE = "answers vary a little between seeds"
PASSES = "a change passes (one that doesn't is often dropped sooner)"


@dataclass(frozen=True)
class Estimate:
    trials: int
    max_trials: int
    tokens: int | None
    cost: float | None
    least_cost: float | None  # With the discounts that are asked for, but that the provider hasn't yet given.
    detectable_gain: float | None
    guesses: tuple[str, ...]  # Each completes "This rests on a guess that …".
    measured: bool  # Nothing in the cost of a trial is a guess.
    unpriced: str  # A model whose price is unknown, so that a budget in dollars would be refused.
    simulated: bool
    sentence: str

    @classmethod
    def of(
        cls, experiment: Experiment, total: Quote, trials: int, most: int, gain: float | None, *guesses: str
    ) -> "Estimate":
        simulated, scale = experiment.live_version.simulated, Scale.of(experiment.metrics)
        guesses = (*total.guesses, *filter(None, guesses))
        count = f"About {trials:,} trials (up to {most:,} if it is close)" if most > trials else f"{trials:,} trials"
        sentence = f"{count}, {_cost_in_words(total, simulated)}."
        if most and not trials:  # Not "free": the gate checks reused trials against fresh ones.
            sentence = f"About ten trials, to check the stored ones (up to {most:,} if it is close)."
        if total.unpriced:
            sentence += (
                f" To use a budget, give a price: `kibitzer models {experiment} --price {total.unpriced} IN OUT`."
            )
        elif total.cost is None and not total.tokens and most > DEFAULT_UNPRICED_TRIALS:
            sentence += (
                f" A program that reports no cost pauses after {DEFAULT_UNPRICED_TRIALS} trials, unless you limit the "
                "trials yourself or set `cost` in the experiment file."
            )
        if guesses and total.cost != 0:
            sentence += f" This rests on a guess that {'; and that '.join(guesses)}."
        if gain:
            size = scale.change(gain).removeprefix("+")
            sentence += f" The smallest gain in {scale.name} that it could detect is about {size}."
        tokens, least = round(total.tokens) or None, None if total.cost is None else total.cost - total.discount
        return cls(
            trials,
            most,
            tokens,
            total.cost,
            least,
            gain,
            guesses,
            not total.guesses,
            total.unpriced,
            simulated,
            sentence,
        )


def _cost_in_words(total: Quote, simulated: bool) -> str:
    if simulated and not total.cost:
        return "simulated and free"
    if total.cost is None:
        return "cost unknown" + (f", about {total.tokens:,.0f} tokens" if total.tokens >= 1 else "")
    if total.discount > 0.2 * total.cost:
        least = dollars(total.cost - total.discount)
        return f"about {dollars(total.cost)}, or {least} if the provider gives the discounts that are asked for"
    return f"about {dollars(total.cost)}" if total.cost else "free"


def estimate_run(experiment: Experiment, seeds: int) -> Estimate:
    check_count(seeds, "seeds", MAX_SEEDS)
    live, entries = experiment.live_version.spec, _entries(experiment)
    trials = len(entries) * seeds
    gain = _forecast(experiment, entries, entries, live, None, {"seeds": seeds}).detectable_gain
    total = quote_trial(experiment, live, entries).times(trials)
    return Estimate.of(experiment, total, trials, trials, gain)


def estimate_verdict(
    experiment: Experiment,
    candidate: VersionSpec | None = None,
    parent: VersionSpec | None = None,
    policy: dict[str, Any] | None = None,
    completing: Iteration | None = None,
    among: Collection[str] | None = None,
) -> Estimate:
    """Without a candidate, for a change that touches every problem and keeps its length."""
    parent, policy = parent or experiment.live_version.spec, policy or {}
    entries = _entries(experiment, parent, candidate or parent)
    if among is not None:
        names = set(among)
        entries = [entry for entry in entries if entry.name in names]
    touched = pricing.touched_by(experiment, parent, candidate, entries) if candidate else entries
    found = _forecast(experiment, entries, touched, parent, candidate, policy, completing)
    before = quote_trial(experiment, parent, touched)
    after = quote_trial(experiment, candidate, touched) if candidate else before
    total = before.times(found.baseline_trials) + after.times(found.expected_trials - found.baseline_trials)
    guesses = (NOISE if found.guesses_noise else "", "" if "seeds" in policy else PASSES)
    gain = found.detectable_gain if Requirement.of(policy).needs_gain else None
    return Estimate.of(experiment, total, found.expected_trials, found.max_trials, gain, *guesses)


def estimate_sweep(experiment: Experiment, choices: Sequence[SweepChoice], seeds: int | None) -> Estimate:
    entries = _entries(experiment, *(choice.spec for choice in choices))
    each = len(entries) * checked_sweep(experiment, choices, seeds)
    total = sum((quote_trial(experiment, choice.spec, entries).times(each) for choice in choices), Quote())
    trials = each * len(choices)
    return Estimate.of(experiment, total, trials, trials, None, f"none of the {len(choices)} rows is dropped early")


def estimate_campaign(experiment: Experiment, steps: int, model: str | None = None) -> Estimate:
    check_count(steps, "steps", MAX_STEPS)
    live, entries = experiment.live_version.spec, _entries(experiment)
    found = _forecast(experiment, entries, entries, live, None, {})
    problems, seeds = briefing_size(sum(not entry.held_out for entry in entries))
    briefing = problems * seeds
    expected = briefing + found.baseline_trials + steps * (found.expected_trials - found.baseline_trials)
    total = quote_trial(experiment, live, entries).times(expected) + quote_step(experiment, model, problems).times(
        steps
    )
    guesses = (NOISE if found.guesses_noise else "", PASSES, "the prompts keep their length")
    most = steps * (briefing + found.max_trials)
    return Estimate.of(experiment, total, expected, most, found.detectable_gain, *guesses)


def estimate_search(experiment: Experiment, trials: int | None, limits: Limits, model: str | None = None) -> Estimate:
    """At most, since a search stops when it stalls. It shrinks to fit its budget."""
    most, model = search_trials(experiment, trials), model or experiment.optimizer_model
    most = most if limits.max_trials is None else min(most, limits.max_trials)
    entries, budget = _entries(experiment), DEFAULT_BUDGET if limits.budget is None else limits.budget
    trial, call = quote_trial(experiment, experiment.live_version.spec, entries), quote_step(experiment, model, BRIEFED)
    purse = expected_purse(experiment, model, most, budget, trial.cost or 0.0, call.cost or 0.0)
    total, guess = trial.times(purse.trials) + call.times(purse.calls), "the prompts keep their length"
    estimate = Estimate.of(experiment, total, purse.trials, purse.trials, None, guess)
    opening = "The budget covers a search of about" if purse.trials < most else "A search of at most"
    return replace(estimate, max_trials=most, sentence=f"{opening} {estimate.sentence}")


def quote_step(experiment: Experiment, model: str | None, problems: int) -> Quote:
    """One question to the optimizer. Its briefing holds the version, and failures that aren't known yet."""
    model = model or experiment.optimizer_model
    check_spec(model)
    live = experiment.live_version.spec
    texts = [*live.templates.values(), *(text for texts in live.guidance.values() for text in texts.values())]
    request = Request.of(OPTIMIZER, INSTRUCTIONS, "".join([experiment.pipeline.rules, *texts]))
    failures = min(problems * GUESSED_FAILURE_TOKENS, LIMIT // CHARACTERS_PER_TOKEN)
    now = Sending(1.0, likely_tokens(request.system + request.user) + failures, example=request)
    earlier = StoredReply.objects.filter(
        campaign__experiment=experiment, campaign__options__model=model, role=OPTIMIZER
    )
    recent = dict(earlier.order_by("-id").values_list("id", "position")[:RECENT_STEPS])
    steps = max(sum("repair" not in position for position in recent.values()), 1)
    seen = EarlierCalls.of(earlier.filter(pk__in=recent), steps, Sending(), same_model=True)
    return quote_calls(model, experiment.billing, now, seen, GUESSED_PROPOSAL_TOKENS)


def estimate_regrade(experiment: Experiment) -> Estimate:
    """At most: a judge whose rubric is unchanged isn't asked again."""
    experiment.study_cases()
    grader, total = experiment.pipeline.grader, Quote()
    answers = experiment.trials.exclude(answer_digest="").filter(
        ~Q(graded_by=grader.identity) | Q(status=RUNTIME_ERROR)
    )
    count = answers.count()
    for model in grader.models.values():
        sample = answers.select_related("revision__problem", "trace", "version").order_by("-id")[
            : pricing.RECENT_TRIALS
        ]
        requests = [
            pricing.judge_requests(experiment, t.version.spec.templates, t.revision.spec(), Answer.of(t.trace.data))
            for t in sample
        ]
        grades = StoredReply.objects.filter(trial__in=list(sample), role=JUDGE).values_list("output_tokens", flat=True)
        length = round(sum(grades) / len(grades)) if grades else pricing.GUESSED_GRADE_TOKENS
        total = quote_calls(model, experiment.billing, Sending.by_role(requests)[JUDGE], EarlierCalls(), length).times(
            count
        )
    estimate = Estimate.of(experiment, total, count, count, None)
    return replace(estimate, sentence=estimate.sentence.replace("trials,", "stored answers to regrade,", 1))


def _entries(experiment: Experiment, *specs: VersionSpec) -> list[Entry]:
    """Those that are scored for these versions, or else for the live one."""
    versions = [pricing.unsaved(experiment, spec) for spec in specs] or [experiment.live_version]
    edition = experiment.problem_set.edition
    entries = roster(experiment, edition)
    # In a large set, finding the few cases that a prompt quotes takes long and hardly moves an estimate.
    quoted = set(quoted_in(experiment, edition, *versions) if len(entries) <= LARGE_SAMPLE else ())
    return [entry for entry in entries if entry.name not in quoted]


def _forecast(
    experiment: Experiment,
    entries: Sequence[Entry],
    touched: Sequence[Entry],
    parent: VersionSpec,
    candidate: VersionSpec | None,
    policy: dict[str, Any],
    completing: Iteration | None = None,
) -> gate.Forecast:
    aimed_at = None
    if len(touched) < len(entries):
        aimed_at = completing.candidate.created_at if completing else timezone.now()
    # A large set is estimated from a sample, so that a page can show its estimate at once.
    sample = [touched[place] for place in tried_first([entry.name for entry in touched])]
    scale = len(touched) / len(sample) if sample else 1
    identity = experiment.pipeline.identity()
    before, after = (
        reusable(experiment, pricing.unsaved(experiment, spec), identity, sample, SAMPLED_TRIALS, completing)
        if spec
        else {}
        for spec in (parent, candidate)
    )
    evidence = []
    for entry in sample:
        baseline, scouting = map(samples, baseline_and_scouting(before.get(entry, ()), aimed_at))
        own = samples(baseline_and_scouting(after.get(entry, ()), aimed_at)[0])
        evidence.append(evidence_for(entry, baseline=baseline, scouting=scouting, candidate=own))
    untouched = sorted(set(entries) - set(touched))
    evidence += [evidence_for(entry, touched=False) for entry in untouched[: round(len(untouched) / scale)]]
    asked = gate.Policy.of(policy, tolerated_breaks=experiment.tolerated_breaks)
    return gate.estimate(evidence, experiment.metrics, asked, scale)
