"""The witnesses of one trial. There is one entry for each distinct call, so frozen witnesses can't contradict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import cast

from experiments.pipelines.witness.assertions import Witness
from experiments.pipelines.witness.execution import Executor, meets
from experiments.pipelines.witness.task import Task, calls_of
from experiments.pipelines.witness.trace import WRITERS, Ignored, Ruling, State, WitnessRow, Writer
from experiments.sandbox import Failure, Raised, Result, Value, same, show

MAX_WITNESSES = 24  # From one reply.
SHOWN = 300


@dataclass
class WitnessRecord:
    call: str
    claims: dict[Writer, Result] = field(default_factory=dict)
    claimed_in: dict[Writer, int] = field(default_factory=dict)  # The round of each claim.
    results: dict[Writer, Result] = field(default_factory=dict)
    expected: Result | None = None
    frozen_in: int = 0
    ruling: Ruling | None = None
    challenged_in: int = 0  # The last round in which a writer proposed another result for it, though it was frozen.
    explained_in: int = 0  # The round in which it led to a general rule.

    @property
    def failing(self) -> list[Writer]:
        if self.expected is None:
            return [writer for writer in WRITERS if isinstance(self.results[writer], Failure)]
        return [writer for writer in WRITERS if not meets(self.results[writer], self.expected)]

    @property
    def agreed(self) -> Result | None:
        """The result, if both implementations give one and there is nothing for the resolver to choose between."""
        options = self.options()
        return options[0][0] if len(options) == 1 and not self.failing else None

    def options(self) -> list[tuple[Result, list[Writer]]]:
        """Each distinct result that a writer stated or computed, with who stands behind it."""
        options: list[tuple[Result, list[Writer]]] = []
        claims = [
            (writer, claim)
            for writer, claim in self.claims.items()
            # `raises(Exception)` must not swallow the other writer's `raises(ValueError)`.
            if not any(meets(other, claim) and not meets(claim, other) for other in self.claims.values())
        ]
        for writer, result in [*claims, *self.results.items()]:
            backers = next((backers for option, backers in options if meets(result, option)), None)
            if backers is not None:
                backers[:] = sorted({*backers, writer})
            elif isinstance(result, Raised):  # The other writer can't be held to this one's own exception class.
                options.append((Raised((result.family.__name__,)), [writer]))
            elif isinstance(result, Value):
                options.append((result, [writer]))
        return options

    def sides(self, order: Sequence[Writer], rng: Random) -> list[tuple[Result, list[Writer]]]:
        """The options as the resolver sees them: the writers' own in `order` where they differ, the rest at random.

        With one order for a whole round, a resolver that favours a letter rules for one reading, not for a mixture.
        """
        options = self.options()
        rng.shuffle(options)
        stands = [self.claims.get(writer, self.results[writer]) for writer in order]
        own = [option for stand in stands for option in options if meets(stand, option[0])]
        if len(own) != len(order) or own[0] is own[1]:
            return options
        return own + [option for option in options if option not in own]

    def row(self, number: int) -> WitnessRow:
        state: State = "open"
        if self.expected is not None:
            state = "frozen" if self.frozen_in < number else "ruled" if self.ruling else "agreed"
        return {
            "call": self.call,
            "state": state,
            "claims": {writer: show(claim, SHOWN) for writer, claim in self.claims.items()},
            "results": {writer: show(result, SHOWN) for writer, result in self.results.items()},
            "expected": None if self.expected is None else show(self.expected, SHOWN),
            "failing": self.failing,
            "ruling": self.ruling if state == "ruled" else None,
        }


class Witnesses:
    def __init__(self, task: Task, executor: Executor) -> None:
        self.task = task
        self.executor = executor
        self.entries: dict[str, WitnessRecord] = {}
        self.approximate: list[tuple[WitnessRecord, Writer, float]] = []

    @property
    def frozen(self) -> list[WitnessRecord]:
        return [entry for entry in self.entries.values() if entry.expected is not None]

    @property
    def open(self) -> list[WitnessRecord]:
        return [entry for entry in self.entries.values() if entry.expected is None]

    def has_contributed(self, writer: Writer) -> bool:
        return any(writer in entry.claims for entry in self.entries.values())

    def is_done(self, writer: Writer) -> bool:
        return self.has_contributed(writer) and not any(writer in entry.failing for entry in self.entries.values())

    def rulings_could_converge(self) -> bool:
        """Whether rulings alone, with no revision after them, could still end the trial well."""
        return all(map(self.is_done, WRITERS)) and all(same(*entry.results.values()) for entry in self.open)

    async def admit(self, writer: Writer, witnesses: list[Witness], number: int) -> list[Ignored]:
        """Enter a reply's witnesses, and return those that can't be."""
        witnesses = list(dict.fromkeys(witnesses))
        dropped = [(extra, f"Only the first {MAX_WITNESSES} count.") for extra in witnesses[MAX_WITNESSES:][:1]]
        witnesses = witnesses[:MAX_WITNESSES]
        bound = [self.task.arguments(next(calls_of(self.task.function, witness.call))) for witness in witnesses]
        stated = ["None" if witness.raises else witness.expected for witness in witnesses]
        values = await self.executor.evaluate([*(text for text, _ in bound), *stated])
        for witness, (text, fits), arguments, value in zip(
            witnesses, bound, values, values[len(bound) :], strict=False
        ):
            if isinstance(arguments, Raised):
                flaw = f"Working out its arguments {show(arguments)}."
            elif not isinstance(value, Value):
                flaw = f"Working out its result {show(value)}."
            elif witness.raises and not fits:
                flaw = "Its call doesn't fit the signature, so it would hold for any implementation."
            else:
                key = arguments.encoded if isinstance(arguments, Value) else text
                entry = self.entries.setdefault(key, WitnessRecord(witness.call))
                flaw = self._claim(entry, writer, witness, value, number)
            if flaw:
                dropped.append((witness, flaw))
        return [{"source": str(witness)[:SHOWN], "reason": reason} for witness, reason in dropped]

    def _claim(self, entry: WitnessRecord, writer: Writer, witness: Witness, value: Value, number: int) -> str:
        claim = Raised((witness.expected,)) if witness.raises else value
        if entry.expected is None:
            if entry.claimed_in.get(writer) == number and not meets(claim, earlier := entry.claims[writer]):
                agrees = meets(earlier, claim) or _near(earlier, claim, witness.tolerance)
                return "" if agrees else "It contradicts an earlier witness in the same reply."
            entry.claims[writer], entry.claimed_in[writer] = claim, number
            if witness.tolerance:
                self.approximate.append((entry, writer, witness.tolerance))
        elif (
            meets(entry.expected, claim)
            or _near(entry.expected, claim, witness.tolerance)
            or (_is_private(claim) and isinstance(entry.expected, Raised))
        ):
            entry.claims[writer] = entry.expected
        else:
            entry.challenged_in = number
            return "It contradicts a frozen witness."
        return ""

    async def cross_evaluate(self, code: dict[Writer, str]) -> None:
        entries = list(self.entries.values())
        for writer in WRITERS:
            results = await self.executor.run(code[writer], [entry.call for entry in entries])
            for entry, result in zip(entries, results, strict=True):
                entry.results[writer] = result
        # "About 0.33" stands for its writer's exact result, so that a wide tolerance can't make any answer pass.
        for entry, writer, tolerance in self.approximate:
            if _near(entry.results[writer], entry.claims[writer], tolerance):
                entry.claims[writer] = entry.results[writer]
        self.approximate.clear()
        # The other writer can't be held to this one's own exception class, only to the built-in one behind it.
        for entry in self.open:
            for writer, claim in entry.claims.items():
                if _is_private(claim) and isinstance(result := entry.results[writer], Raised) and meets(result, claim):
                    entry.claims[writer] = Raised((result.family.__name__,))

    def drop_unrunnable(self) -> list[WitnessRecord]:
        """New witnesses that take both implementations past the sandbox's limits can never be settled."""
        hopeless = [
            key
            for key, entry in self.entries.items()
            if entry.expected is None
            and len(entry.failing) == len(WRITERS)
            and all(cast(Failure, result).kind != "load" for result in entry.results.values())
        ]
        return [self.entries.pop(key) for key in hopeless]


def _is_private(claim: Result) -> bool:
    return isinstance(claim, Raised) and claim.family.__name__ != claim.name


def _near(result: Result, claim: Result, tolerance: float) -> bool:
    return bool(tolerance) and same(result, claim, rel_tol=tolerance, abs_tol=tolerance)
