"""What one trial of a version is likely to cost.

Its requests are built as they would be sent. Earlier trials supply the rest: how long the replies are, how many calls
follow the first, and how the provider counts tokens, which shows when their own requests are built again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import fmean
from typing import Any

from django.db.models import Count, Max, Sum

from experiments.checks.base import Answer
from experiments.checks.grader import value_of
from experiments.checks.judge import JUDGE, Judge
from experiments.digest import digest
from experiments.models import Experiment, ProblemRevision, StoredReply, Trial, Version
from experiments.models.versions import is_simulated_spec, tidied
from experiments.pipelines.base import PROGRAM, RUNTIME_ERROR
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.roster import Entry, Fingerprints
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Request
from experiments.providers.prices import Billing
from experiments.providers.registry import open_provider
from experiments.providers.usage import CHARACTERS_PER_TOKEN, Usage, likely_input_tokens, likely_tokens

RECENT_TRIALS = 200
SAMPLED_PROBLEMS = 600
GUESSED_REPLY_TOKENS = 400
GUESSED_GRADE_TOKENS = 100
ALWAYS_CACHED = 4096  # No vendor asks for a longer prefix, in tokens.
STEADYING_TOKENS = 300  # A short prompt is mostly overhead, which says nothing of how a long one is counted.

Likely = Sequence[tuple[Request, float]]  # Each request, and how often a trial sends one like it.


@dataclass(frozen=True)
class Quote:
    """For one trial, or one step of the optimizer. A cost of None is unknown."""

    tokens: float = 0.0
    cost: float | None = 0.0
    once: float = 0.0  # What filling the provider's cache adds, however many trials follow.
    discount: float = 0.0  # What would come off if the provider gave discounts that it hasn't yet been seen to give.
    guesses: tuple[str, ...] = ()
    unpriced: str = ""  # A model whose price is unknown.

    def __add__(self, other: "Quote") -> "Quote":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        guesses = tuple(dict.fromkeys(self.guesses + other.guesses))
        once, discount = self.once + other.once, self.discount + other.discount
        return Quote(self.tokens + other.tokens, cost, once, discount, guesses, self.unpriced or other.unpriced)

    def times(self, count: float) -> "Quote":
        if not count:
            return Quote()
        cost = None if self.cost is None else self.cost * count + self.once
        return Quote(self.tokens * count, cost, 0.0, self.discount * count, self.guesses, self.unpriced)


@dataclass(frozen=True)
class Sending:
    """One role's requests, as means over trials."""

    calls: float = 0.0
    tokens: float = 0.0
    prefix: float = 0.0  # The tokens of a call that others share.
    example: Request | None = None

    @classmethod
    def by_role(cls, trials: Sequence[Likely]) -> dict[str, "Sending"]:
        grouped: dict[str, list[tuple[Request, float]]] = defaultdict(list)
        for request, calls in (pair for likely in trials for pair in likely):
            grouped[request.role].append((request, calls))
        return defaultdict(cls, {role: cls._of(requests, len(trials)) for role, requests in grouped.items()})

    @classmethod
    def _of(cls, requests: Likely, trials: int) -> "Sending":
        example, systems = requests[0][0], Counter(request.system for request, _ in requests)
        shared = sum(likely_tokens(system) * count for system, count in systems.items() if count > 1) / len(requests)
        return cls(
            calls=sum(calls for _, calls in requests) / trials,
            tokens=sum(likely_input_tokens(request) * calls for request, calls in requests) / trials,
            prefix=shared + likely_input_tokens(Request(example.role, (), example.tools)),
            example=example,
        )


@dataclass(frozen=True)
class EarlierCalls:
    """One role's earlier calls, as means over trials."""

    calls: float = 0.0
    sent: float = 0.0
    written: float = 0.0
    cost: float | None = None
    cached: bool = False
    flexed: bool = False
    resolved: str = ""  # The id that answered, if the model is the one that is being priced.
    rebuilt: Sending = field(default_factory=Sending)

    @classmethod
    def of(cls, replies: Any, trials: int, rebuilt: Sending, *, same_model: bool) -> "EarlierCalls":
        found = replies.aggregate(
            calls=Count("id"),
            sent=Sum("input_tokens", default=0),
            written=Sum("output_tokens", default=0),
            dollars=Sum("cost"),
            cached=Max("cache_saving", default=0.0),
            flexed=Max("flex_saving", default=0.0),
            resolved=Max("model"),
        )
        if not found["calls"]:
            return cls()
        calls, sent, written = (float(found[name]) / trials for name in ("calls", "sent", "written"))
        if not same_model:
            return cls(calls, sent, written, rebuilt=rebuilt)
        cost = found["dollars"] and found["dollars"] / trials
        return cls(calls, sent, written, cost, found["cached"] > 0, found["flexed"] > 0, found["resolved"], rebuilt)


def quote_calls(model: str, billing: Billing, now: Sending, seen: EarlierCalls, guessed_reply: int) -> Quote:
    if now.example is None:
        return Quote()
    role, then = now.example.role, seen.rebuilt
    calls, sent, written = now.calls, now.tokens, now.calls * guessed_reply
    if seen.calls:
        rate = (seen.sent + STEADYING_TOKENS) / (then.tokens + STEADYING_TOKENS) if then.calls else 0.0
        calls, written = seen.calls, seen.written
        sent = max(seen.sent + (now.tokens - then.tokens) * rate, 0.0)
    written = min(written, calls * (now.example.chosen_limit or written / calls))
    guesses: tuple[str, ...] = ()
    if not seen.resolved:
        like = ", as on another model" if seen.calls else ""
        length = round(written / calls)
        guesses = (f"the {role}'s replies are {length:,} {'token' if length == 1 else 'tokens'} long{like}",)

    provider = open_provider(model, billing)
    provider.resolved = seen.resolved or provider.model
    if provider.is_free:
        return Quote(sent + written)
    if (tariff := provider.tariff()) is None:  # A gateway may report costs of its own.
        cost = seen.cost and seen.cost * (sent + written) / max(seen.sent + seen.written, 1)
        return Quote(sent + written, cost, guesses=guesses, unpriced=model if cost is None else "")

    size, reply = round(sent / calls), round(written / calls)
    prefix = round(size * now.prefix * now.calls / max(now.tokens, 1)) if provider.shared_prefix(now.example) else 0
    flex = "flex" if billing.flex and provider.has_flex else ""
    has_cache = seen.cached and now.prefix >= min(0.8 * then.prefix, ALWAYS_CACHED)
    lacks_cache = seen.resolved and not seen.cached and now.prefix <= 1.2 * then.prefix
    tier = str(now.example.options.get("service_tier") or "")
    likely_tier, read = tier or (flex if seen.flexed else ""), prefix if has_cache else 0
    each = tariff.cost(Usage(size, reply, read), likely_tier)
    least = tariff.cost(Usage(size, reply, 0 if lacks_cache else prefix), tier or flex)
    once = tariff.cost(Usage(size, reply, 0, read), likely_tier) - each
    return Quote(sent + written, calls * each, once, calls * (each - least), guesses)


def quote_trial(experiment: Experiment, spec: VersionSpec, entries: Sequence[Entry]) -> Quote:
    spec, grader = tidied(spec), experiment.pipeline.grader
    models = {**spec.models, **grader.models}
    if not entries or (spec.models and all(open_provider(model).is_free for model in models.values())):
        return Quote()
    sample = Random(0).sample(entries, min(len(entries), SAMPLED_PROBLEMS))
    revisions = ProblemRevision.objects.filter(pk__in=[entry.revision_id for entry in sample])
    earlier = _earlier_trials(experiment, spec)
    replies = StoredReply.objects.filter(trial__in=earlier)
    answers = EarlierCalls.of(replies.exclude(role=JUDGE), len(earlier), Sending(), same_model=False)
    answer = Answer("x" * CHARACTERS_PER_TOKEN * round(answers.written or GUESSED_REPLY_TOKENS))

    def sending(pairs: Iterable[tuple[VersionSpec, ProblemSpec]]) -> dict[str, Sending]:
        return Sending.by_role([_likely_requests(experiment, *pair, answer) for pair in pairs])

    now = sending((spec, revision.spec()) for revision in revisions.select_related("problem"))
    specs = {version.pk: version.spec for version in Version.objects.filter(pk__in={t.version_id for t in earlier})}
    then = sending((specs[trial.version_id], trial.revision.spec()) for trial in earlier)
    quote = Quote() if spec.models else _quote_program(experiment, earlier, now[PROGRAM], then[PROGRAM])
    for role, model in models.items():
        same_model = any(
            model in trial.resolved_models and specs[trial.version_id].models.get(role, model) == model
            for trial in earlier
        )
        seen = EarlierCalls.of(replies.filter(role=role), len(earlier), then[role], same_model=same_model)
        guessed = GUESSED_GRADE_TOKENS if role == JUDGE else GUESSED_REPLY_TOKENS
        quote += quote_calls(model, experiment.billing, now[role], seen, guessed)
    if not earlier and len(spec.models) > 1:
        quote += Quote(guesses=(f"a trial makes {sum(each.calls for each in now.values()):.1f} calls",))
    return quote


def worst_costs(experiment: Experiment, spec: VersionSpec, problem: ProblemSpec) -> Iterator[tuple[float, str]]:
    """The most that each call of a trial could cost where that is known, with its model."""
    models = {**spec.models, **experiment.pipeline.grader.models}
    for request, _ in _likely_requests(experiment, spec, problem, Answer("")):
        if model := models.get(request.role):
            provider = open_provider(model, experiment.billing)
            yield provider.worst_cost(provider.with_room(request)) or 0.0, model


def judge_requests(
    experiment: Experiment, templates: Mapping[str, str], problem: ProblemSpec, answer: Answer
) -> Likely:
    prompt = "\n".join(templates.values())
    values = ((judge, value_of(judge, problem)) for judge in experiment.pipeline.grader.judges)
    return [
        (judge.request(problem, *judge.question(problem, prompt, judge.read(value), answer)), 1.0)
        for judge, value in values
        if isinstance(judge, Judge) and not (judge.needs_value and value in (None, "", []))
    ]


def touched_by(experiment: Experiment, a: VersionSpec, b: VersionSpec, entries: Sequence[Entry]) -> list[Entry]:
    identity = experiment.pipeline.identity()
    old, new = (Fingerprints(unsaved(experiment, spec), identity) for spec in (a, b))
    return [entry for entry in entries if old[entry.category] != new[entry.category]]


def unsaved(experiment: Experiment, spec: VersionSpec) -> Version:
    content = tidied(spec).as_dict()
    return Version(experiment=experiment, content=content, digest=digest(content), simulated=is_simulated_spec(spec))


def _likely_requests(experiment: Experiment, spec: VersionSpec, problem: ProblemSpec, answer: Answer) -> Likely:
    setup = spec.for_category(problem.category)
    own = experiment.pipeline.likely_requests(setup, problem)
    return [*own, *judge_requests(experiment, setup.templates, problem, answer)]


def _earlier_trials(experiment: Experiment, spec: VersionSpec) -> list[Trial]:
    """The latest of this version, or else of its models, or else any. A crash shows nothing of what a trial costs."""
    wanted = unsaved(experiment, spec)
    versions = experiment.versions.filter(simulated=False) if not wanted.simulated else experiment.versions.all()
    same_models = {f"content__models__{role}": model for role, model in spec.models.items()}
    finished = experiment.trials.done().exclude(status=RUNTIME_ERROR).select_related("revision__problem")
    for alike in (versions.filter(digest=wanted.digest), versions.filter(**same_models), versions):
        ids = list(alike.values_list("id", flat=True))
        if trials := list(finished.filter(version__in=ids).order_by("-id")[:RECENT_TRIALS]):
            return trials
    return []


def _quote_program(experiment: Experiment, earlier: Sequence[Trial], now: Sending, then: Sending) -> Quote:
    """Its requests can't be seen, so it is taken to send its prompts once."""
    if not earlier:
        return Quote(cost=experiment.settings.get("cost"))
    costs = [trial.metrics["cost"] for trial in earlier if "cost" in trial.metrics]
    judged = EarlierCalls.of(StoredReply.objects.filter(trial__in=earlier), len(earlier), Sending(), same_model=False)
    tokens = fmean(trial.tokens for trial in earlier) - judged.sent - judged.written
    cost = fmean(costs) if costs else None
    if tokens < 1 or cost == experiment.settings.get("cost"):
        is_resized = bool(cost) and cost != experiment.settings.get("cost") and now.tokens > 1.25 * then.tokens
        return Quote(tokens, cost, guesses=("the longer prompts cost the program no more",) * is_resized)
    growth = max(tokens + now.tokens - then.tokens, 1) / tokens
    guesses = ("the program sends each prompt once",) * (abs(growth - 1) > 0.1)
    return Quote(tokens * growth, cost and cost * growth, guesses=guesses)
