"""The rounds of one trial."""

from random import Random
from typing import cast

from experiments.pipelines.base import TrialInput
from experiments.pipelines.witness import blocks, history, templates
from experiments.pipelines.witness.choices import Dispute, read_choices, read_rule
from experiments.pipelines.witness.conversation import Conversation, Question, StillUnreadable, together
from experiments.pipelines.witness.execution import Executor
from experiments.pipelines.witness.replies import WriterSubmission
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.trace import (
    CONVERGED,
    DEADLOCK,
    NOT_CONVERGED,
    UNPARSEABLE,
    WRITERS,
    Round,
    WitnessTrace,
    Writer,
    WriterRound,
)
from experiments.pipelines.witness.witnesses import SHOWN, Witnesses, WitnessRecord
from experiments.sandbox import Failure, show


class Protocol:
    def __init__(self, trial: TrialInput, task: Task, executor: Executor) -> None:
        values = {
            name: trial.setup.hyperparameters.get(name, hyperparameter.default)
            for name, hyperparameter in templates.HYPERPARAMETERS.items()
        }
        self.max_rounds = int(values["max_rounds"])
        self.escalates = bool(values["escalation"])
        self.seed = trial.seed
        self.task = task
        self.models = Conversation(trial, task, int(values["witnesses"]))
        self.witnesses = Witnesses(task, executor)
        self.code: dict[Writer, str] = dict.fromkeys(WRITERS, "")
        trial.trace.update(WitnessTrace(spec=task.spec, rounds=[], frozen=[], rules=[], disputed=[]))
        self.trace = cast(WitnessTrace, trial.trace)

    async def play(self) -> str:
        """Returns the trial's status."""
        try:
            for number in range(1, self.max_rounds + 1):
                this = await self._round(number)
                if not self.witnesses.open and all(map(self.witnesses.is_done, WRITERS)):
                    return CONVERGED
                if self.escalates and number < self.max_rounds:
                    if self._is_past_help(number):
                        break
                    await self._escalate(this)
        except StillUnreadable as error:
            self.trace["unparseable"] = {"positions": error.positions, "reason": str(error)}
            return UNPARSEABLE
        if self.escalates and (deadlock := history.deadlock(self.trace["rounds"])):
            self.trace["deadlock"] = deadlock
            return DEADLOCK
        return NOT_CONVERGED

    async def _round(self, number: int) -> Round:
        prompts = {writer: self._prompt(writer) for writer in WRITERS if not self.witnesses.is_done(writer)}
        turns = {
            writer: WriterRound(code=self.code[writer], positions=[], ignored=[], load_error="") for writer in WRITERS
        }
        this = Round(number=number, writers=turns, witnesses=[], resolver_positions=[], escalations=[], rule="")
        self.trace["rounds"].append(this)
        submissions: dict[Writer, WriterSubmission] = {}

        async def write(writer: Writer) -> None:
            form = templates.WRITER_FORMAT.format(function=self.task.function)
            position = f"round-{number}/writer-{writer}"
            question = Question("writer", position, prompts[writer], form, turns[writer]["positions"])
            submissions[writer] = await self.models.write(question, self.code[writer])
            self.code[writer] = turns[writer]["code"] = submissions[writer].code

        await together([write(writer) for writer in prompts])
        for writer in prompts:  # In a fixed order, whoever answered first: a resumed trial must ask the same things.
            refused = await self.witnesses.admit(writer, submissions[writer].witnesses, number)
            turns[writer]["ignored"] = submissions[writer].ignored[:20] + refused
        await self._cross_evaluate(this)
        try:
            await self._settle(this)
        finally:
            this["witnesses"] = [entry.row(number) for entry in self.witnesses.entries.values()]
        return this

    def _prompt(self, writer: Writer) -> str:
        if not self.trace["rounds"]:
            return self.models.fill("writer")
        turn, entries = self.trace["rounds"][-1]["writers"][writer], list(self.witnesses.entries.values())
        revision = self.models.fill(
            "revision",
            code=blocks.tagged("your_code", [self.code[writer]]),
            frozen=self._shared_spec(),
            feedback=blocks.feedback(writer, turn, entries, self.witnesses.has_contributed(writer), self.escalates),
        )
        return f"{self.models.fill('writer')}\n\n{revision}"

    def _shared_spec(self) -> str:
        return blocks.frozen(self.witnesses.frozen, self.trace["rules"])

    async def _cross_evaluate(self, this: Round) -> None:
        await self.witnesses.cross_evaluate(self.code)
        for entry in self.witnesses.drop_unrunnable():
            this.setdefault("unrunnable", []).append(entry.row(this["number"]))
            for writer in entry.claims:
                reason = f"Neither implementation gave a result: this one {show(entry.results[writer])}."
                this["writers"][writer]["ignored"].append({"source": entry.call[:SHOWN], "reason": reason})
        for entry in self.witnesses.entries.values():
            for writer, result in entry.results.items():
                if isinstance(result, Failure) and result.kind == "load":
                    this["writers"][writer]["load_error"] = show(result)
        for writer, turn in this["writers"].items():
            turn["contributed"] = self.witnesses.has_contributed(writer)

    async def _settle(self, this: Round) -> None:
        for entry in self.witnesses.open:
            entry.expected = entry.agreed
            if entry.expected is not None:
                self._freeze(entry, this["number"])
        disputes = [entry for entry in self.witnesses.open if len(entry.options()) > 1]
        self.trace["disputed"] += [entry.call for entry in disputes if entry.call not in self.trace["disputed"]]
        if disputes and (this["number"] < self.max_rounds or self.witnesses.rulings_could_converge()):
            await self._resolve(disputes, this)

    async def _resolve(self, disputes: list[WitnessRecord], this: Round) -> None:
        """One call rules on all of a round's disputes."""
        rng = Random(f"{self.seed}/{self.task.function}/{this['number']}")
        order = rng.sample(WRITERS, len(WRITERS))
        shown = [dict(zip("ABCD", entry.sides(order, rng), strict=False)) for entry in disputes]
        listed = [
            Dispute(entry.call, {label: result for label, (result, _) in options.items()})
            for entry, options in zip(disputes, shown, strict=True)
        ]
        prompt = self.models.fill("resolver", frozen=self._shared_spec(), disputes=blocks.disputes(listed))
        position = f"round-{this['number']}/resolver"
        question = Question("resolver", position, prompt, templates.RESOLVER_FORMAT, this["resolver_positions"])
        choices = await self.models.ask(question, lambda reply: read_choices(reply, listed))
        for entry, options, choice in zip(disputes, shown, choices, strict=True):
            entry.expected = options[choice.label][0]
            entry.ruling = {
                "options": [
                    {"label": label, "result": show(result, SHOWN), "backers": backers}
                    for label, (result, backers) in options.items()
                ],
                "choice": choice.label,
                "reason": choice.reason,
            }
            self._freeze(entry, this["number"])

    def _freeze(self, entry: WitnessRecord, number: int) -> None:
        assert entry.expected is not None
        entry.frozen_in = number
        self.trace["frozen"].append(
            {
                "call": entry.call,
                "expected": show(entry.expected, SHOWN),
                "round": number,
                "by": "ruling" if entry.ruling else "agreement",
            }
        )

    def _is_past_help(self, number: int) -> bool:
        """A general rule has been shown and changed nothing, so further rounds would only cost money."""
        failures = history.failures(self.trace["rounds"])
        return any(
            entry.failing and 0 < entry.explained_in < number and failures[entry.call][-2:] == [entry.failing] * 2
            for entry in self.witnesses.frozen
        )

    async def _escalate(self, this: Round) -> None:
        number, failures = this["number"], history.failures(self.trace["rounds"])
        for writer in WRITERS:
            if calls := [entry.call for entry in self.witnesses.frozen if writer in entry.failing]:
                this["escalations"].append({"kind": "broken-witness", "writer": writer, "calls": calls})
        returning = [
            entry
            for entry in self.witnesses.frozen
            if not entry.explained_in
            and ((entry.failing and len(failures[entry.call]) > 1) or entry.challenged_in == number)
        ]
        if not returning:
            return
        traded = any(history.traded_sides(failures.get(entry.call, [])) for entry in returning)
        calls = [entry.call for entry in returning]
        this["escalations"].append(
            {"kind": "trading-sides" if traded else "returning-dispute", "writer": None, "calls": calls}
        )
        prompt = self.models.fill("rule", frozen=self._shared_spec(), disputes=blocks.returning(returning))
        question = Question(
            "resolver", f"round-{number}/rule", prompt, templates.RULE_FORMAT, this["resolver_positions"]
        )
        this["rule"] = await self.models.ask(question, read_rule)
        self.trace["rules"].append(this["rule"])
        for entry in returning:
            entry.explained_in = number
