"""The policy of a search: given the results so far, what to run or ask next.

A generation asks for many edits, tries each on the failures that it was shown, races those that mend some, and
measures the survivors together. Nothing here is a verdict, so the thresholds only trade cost against progress.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from experiments.optimizer.edits import Edit
from experiments.optimizer.invariants import is_too_large
from experiments.optimizer.pruning import TRIED_WITHOUT, deal_halves, tries_without, without_repeats, worth_keeping
from experiments.optimizer.search_state import START, Idea, Order, Question, Stage, State, z_score

TRIALS_PER_CALL = 31  # of the optimizer
FEWEST_CALLS = 8
ENOUGH_PROBLEMS = 60  # With fewer, too few can be kept back for a verdict to show much.
VERDICT_SHARE, LARGEST_VERDICT_SHARE, MOST_VERDICT_SEEDS = 0.12, 0.3, 6
PILOT = 6  # These show what a trial costs, before the sample is sized.
PASSES = 14  # The training sample is small enough to be tried whole this often.
FEWEST_PROBLEMS, FEW_PROBLEMS, MOST_PROBLEMS = 10, 30, 1000
PRUNING_SHARE = 0.2
MOST_QUESTIONS = 18
FAILURES_SHOWN, SUCCESSES_SHOWN = 3, 2
TRIALS_PER_QUESTION = 2 * FAILURES_SHOWN
LIKELY_TRIALS = 10  # that a question leads to, its race included
MENDS = 0.5  # of what a problem lacked
LEAST_RACE = 8
RACE_Z, LEAD_Z, RIVAL_Z, CHECK_Z = -1.5, -0.3, -1.5, -1.3
STALLED_AFTER = 6
TOO_LOW = "Stopped because its limits are too low to try any change. Give it more trials, dollars or tokens."


@dataclass(frozen=True)
class Purse:
    """What a search may still spend, the verdict apart."""

    trials: int
    calls: int


def optimizer_calls(trials: int) -> int:
    return max(trials // TRIALS_PER_CALL, FEWEST_CALLS)


def suggested_trials(problems: int) -> int:
    return min(max(round(PASSES * problems, -2), 500), 5000)


def largest_sample(trials: int) -> int:
    return min(max(trials // PASSES, FEWEST_PROBLEMS), MOST_PROBLEMS)


def verdict_size(trials: int, kept_back: int) -> tuple[int, int]:
    """The problems and the seeds a side for the verdict, out of a search's trials."""
    problems = max(min(kept_back, int(trials * LARGEST_VERDICT_SHARE / 2)), 1)
    return problems, min(max(int(trials * VERDICT_SHARE / 2 / problems), 1), MOST_VERDICT_SEEDS)


def add_idea(state: State, question: Question, edit: Edit, reason: str, quotes: list[str]) -> None:
    shown = [problem for problem in question.failures if problem not in quotes]
    if not shown:  # It quotes all that it was shown, so other failures must speak for it.
        parent = state.candidates[question.parent]
        shown = [p for p in state.scored(question.parent) if parent.fails(p) and p not in quotes][:FAILURES_SHOWN]
    for twin in (state.ideas[number] for number in state.running):
        if (twin.edit, twin.parent) == (edit, question.parent):
            twin.shown = list(dict.fromkeys(twin.shown + shown))
            return
    _enter(state, Idea(edit, reason, question.parent, shown, quotes))


def _enter(state: State, idea: Idea) -> None:
    number, built_on = len(state.ideas), state.candidates[idea.parent].ideas
    state.ideas.append(idea)
    # A new value of a hyperparameter takes the place of an earlier one.
    kept = [other for other in built_on if state.ideas[other].edit.settings.keys().isdisjoint(idea.edit.settings)]
    idea.candidate = state.candidate_with([*kept, number], idea.parent)
    state.running.append(number)


def move(state: State, purse: Purse) -> None:
    """Leaves the state with orders to run, with questions to ask, or done."""
    _Move(state, purse).make()


class _Move:
    def __init__(self, state: State, purse: Purse) -> None:
        self.state, self.purse = state, purse
        self.rng = Random(f"{state.seed}/{state.trials}/{state.generation}")

    def make(self) -> None:
        state = self.state
        after = {
            "new": self._pilot,
            "pilot": self._measure_start,
            "measure": self._choose_lines,
            "ask": self._try,
            "try": self._split,
            "split": self._race,
            "race": self._combine,
            "weigh": self._trim,
            "trim": self._check,
            "check": self._choose_last,
        }
        while not (state.orders or state.questions or state.stage == "done"):
            after[state.stage]()

    def _run(self, stage: Stage, orders: Iterable[Order]) -> None:
        state = self.state
        state.stage, state.orders = stage, list(orders)
        self.rng.shuffle(state.orders)  # So that a bad spell falls on every candidate.
        if len(state.orders) > self.purse.trials:  # Trials have grown dearer than was planned.
            state.stage, state.orders, state.ending = "done", [], state.ending or self._spent

    @property
    def _spent(self) -> str:
        if not self.state.generation:
            return TOO_LOW
        lacking = "calls of the optimizer" if self.purse.calls < 2 else "trials"
        return f"Its limits left too few {lacking} for another generation."

    @property
    def _seeds(self) -> int:
        size, trials = len(self.state.problems), self.state.trials + self.purse.trials
        return 2 if size <= FEW_PROBLEMS and 2 * size * PASSES <= trials else 1

    @property
    def _one_pass(self) -> int:
        return len(self.state.problems) * self._seeds

    def _lacking(self, candidate: int, problems: Iterable[str], seeds: int = 1) -> list[Order]:
        results = self.state.candidates[candidate].results
        return [Order(candidate, problem) for problem in problems for _ in range(seeds - len(results.get(problem, ())))]

    def _measure(self, stage: Stage, finalists: list[int]) -> None:
        self.state.finalists = finalists
        self._run(stage, (o for each in finalists for o in self._lacking(each, self.state.scored(each), self._seeds)))

    def _pilot(self) -> None:
        self._run("pilot", (Order(START, problem) for problem in list(self.state.problems)[:PILOT]))

    def _measure_start(self) -> None:
        state = self.state
        state.problems = dict(list(state.problems.items())[: largest_sample(self.purse.trials)])
        self._measure("measure", [START])

    def _choose_lines(self) -> None:
        """The best finalist leads unless it falls short. The best that took another way stays as a second line."""
        state, old = self.state, self.state.lines[0]
        finalists = [self._borne_out(finalist) for finalist in state.finalists]
        ranked = sorted(dict.fromkeys(finalists + state.lines), key=lambda each: -sum(state.gains(each, old).values()))
        rising = [each for each in ranked if each not in state.lines and self._z(each, old) > LEAD_Z]
        leader = rising[0] if rising else old
        ideas = set(state.candidates[leader].ideas)
        rivals = [each for each in ranked if set(state.candidates[each].ideas) - ideas]
        state.lines = [leader, *[each for each in rivals if self._z(each, leader) > RIVAL_Z][:1]]
        self._drop(
            (number for number in state.running if not any(number in state.candidates[c].ideas for c in state.lines)),
            "The candidate that it joined scored no higher.",
        )
        state.generations_without_gain = 0 if rising or not state.generation else state.generations_without_gain + 1
        self._ask()

    def _z(self, candidate: int, over: int) -> float:
        return z_score(self.state.gains(candidate, over).values())

    def _borne_out(self, number: int) -> int:
        """A finalist, less the new edits whose mends were churn, and didn't come again beside the other edits."""
        state, finalist = self.state, self.state.candidates[number]
        new = [idea for idea in state.running if idea in finalist.ideas]
        for idea in (state.ideas[each] for each in new):
            idea.mends = self._mended(number, idea.parent, idea.mends)
        self._drop([idea for idea in new if not state.ideas[idea].mends], "What it mended didn't stay mended.")
        gained = len(self._mended(number, finalist.parent, state.scored(number)))
        for idea in (state.ideas[each] for each in new):
            idea.credit = gained * len(idea.mends) / max(sum(len(state.ideas[each].mends) for each in new), 1)
        kept = state.candidate_with([idea for idea in finalist.ideas if not state.ideas[idea].fate], finalist.parent)
        if kept == number or state.candidates[kept].score is None:
            # The finalist's results stand for it. Whatever goes to the verdict is first measured itself.
            candidate = state.candidates[kept]
            known = state.candidates[START].results | finalist.results  # A quoted problem isn't tried.
            candidate.results = {problem: list(known[problem]) for problem in state.problems}
            candidate.score = fmean(map(candidate.mean, state.scored(kept)))
            candidate.trials_before = state.trials
        return kept

    def _mended(self, candidate: int, parent: int, problems: Iterable[str]) -> list[str]:
        new, old = self.state.candidates[candidate], self.state.candidates[parent]
        quoted = self.state.quoted(new.ideas)
        tried = (problem for problem in problems if problem in new.results and problem not in quoted)
        return [p for p in tried if old.fails(p) and new.quality(p) - old.quality(p) >= MENDS * (1 - old.quality(p))]

    def _drop(self, ideas: Iterable[int], fate: str) -> None:
        for number in list(ideas):
            self.state.ideas[number].fate = fate
            self.state.running.remove(number)

    @property
    def _spare(self) -> int:
        """The trials left for generations, after those for pruning and for measuring what is left."""
        total = self.state.trials + self.purse.trials
        return self.purse.trials - int(total * PRUNING_SHARE) - self._one_pass

    def _ask(self) -> None:
        state = self.state
        state.running = []
        failing = {line: [p for p in state.scored(line) if state.candidates[line].fails(p)] for line in state.lines}
        failures = len(failing[state.lines[0]])
        # A small search that has found nothing has nothing to prune, and can't afford to save for it.
        is_needy = not state.generation or (len(state.problems) <= FEW_PROBLEMS and not state.has_found)
        spare = self.purse.trials if is_needy else self._spare
        generations = max(
            (spare - LIKELY_TRIALS * self.purse.calls) // self._one_pass, spare // (4 * self._one_pass), 1
        )
        # Each may take a repair, but a budget that covers only one call is still worth a first question.
        calls = self.purse.calls
        count = min(
            calls // max(generations, 2) or calls // 2 or (0 if state.generation else calls),
            (spare - self._one_pass) // TRIALS_PER_QUESTION,
            failures,
            MOST_QUESTIONS,
        )
        if not failures:
            self._weigh("No training problem fails any more." if state.leader.ideas else "No training problem fails.")
        elif state.generations_without_gain >= STALLED_AFTER:
            self._weigh(f"It stalled: {STALLED_AFTER} generations in a row found nothing better.")
        elif count < 1:
            self._weigh(self._spent)
        else:
            state.stage, state.generation = "ask", state.generation + 1
            lines = [state.lines[-1 if turn % 4 == 3 else 0] for turn in range(count)]
            state.questions = [self._question(line, failing[line]) for line in lines if failing[line]]

    def _question(self, line: int, failing: list[str]) -> Question:
        """A problem that an earlier candidate passed may only have had bad luck, so it comes up less often."""
        state, shown = self.state, self.state.times_shown
        measured = [candidate for candidate in state.candidates if candidate.score is not None]

        def turn(problem: str) -> float:
            passed = fmean([not candidate.fails(problem) for candidate in measured])
            return (shown.get(problem, 0) + self.rng.random()) * (1 + 4 * passed)

        failures = sorted(failing, key=turn)[:FAILURES_SHOWN]
        shown.update({problem: shown.get(problem, 0) + 1 for problem in failures})
        passing = [problem for problem in state.scored(line) if not state.candidates[line].fails(problem)]
        alike = {state.problems[problem] for problem in failures}
        passing.sort(key=lambda problem: (state.problems[problem] not in alike, self.rng.random()))
        return Question(line, failures, passing[:SUCCESSES_SHOWN])

    def _try(self) -> None:
        """After a generation that found nothing, an edit gets more failures: it may mend a share of all of them."""
        state, orders = self.state, list[Order]()
        affordable = max(self._spare - self._one_pass, 0) // max(2 * len(state.running), 1)
        for idea in (state.ideas[number] for number in state.running):
            parent = state.candidates[idea.parent]
            others = [p for p in state.scored(idea.candidate) if parent.fails(p) and p not in idea.shown]
            more = min(2 * FAILURES_SHOWN * state.generations_without_gain, affordable, len(others))
            orders += self._lacking(idea.candidate, idea.shown + self.rng.sample(others, more))
        self._run("try", orders)

    def _note_mends(self) -> None:
        state = self.state
        for idea in (state.ideas[number] for number in state.running):
            idea.mends = self._mended(idea.candidate, idea.parent, dict.fromkeys([*idea.shown, *state.problems]))
        self._drop(
            (n for n in state.running if not state.ideas[n].mends),
            "It mended none of the failures that it was tried on.",
        )

    def _split(self) -> None:
        """One piece of advice may do the good and another only harm, so each is tried alone."""
        state, orders = self.state, list[Order]()
        self._note_mends()
        for number in list(state.running):
            whole = state.ideas[number]
            parts = [] if whole.quotes else whole.edit.parts()
            if len(orders) + len(parts) * len(whole.mends) <= self.purse.trials - self._one_pass:
                for part in parts:
                    _enter(state, replace(whole, edit=part, shown=whole.mends, mends=[], whole=number))
                    orders += self._lacking(state.ideas[-1].candidate, whole.mends)
        self._run("split", orders)

    def _race(self) -> None:
        """Each edit meets what the others mended, to show which of them overlap, and some problems at random."""
        state = self.state
        split = {idea.whole for idea in state.ideas} & set(state.running)
        self._note_mends()
        for number in sorted(each for each in split if each is not None):
            by_parts = {problem for idea in state.ideas if idea.whole == number for problem in idea.mends}
            if len(set(state.ideas[number].mends) - by_parts) < 2:  # One more could well be churn.
                self._drop([number], "Its parts were tried one by one.")
        ideas = [state.ideas[number] for number in state.running]
        mended = [problem for idea in ideas for problem in idea.mends[:1]]
        each = max(min(self._one_pass // 2, self.purse.trials - self._one_pass), 0) // max(len(ideas), 1)
        orders = []
        for idea in ideas:
            touched = [p for p in state.scored(idea.candidate) if idea.edit.touches(state.problems[p])]
            rivals = [problem for problem in mended if problem in touched]
            sample = self.rng.sample(touched, min(max(each - len(rivals), LEAST_RACE), len(touched)))
            orders += self._lacking(idea.candidate, dict.fromkeys(rivals + sample))
        self._run("race", orders if len(orders) <= self.purse.trials - self._one_pass else [])

    def _combine(self) -> None:
        state = self.state
        self._note_mends()

        def elsewhere(number: int) -> list[float]:
            idea = state.ideas[number]
            return [gain for p, gain in state.gains(idea.candidate, idea.parent).items() if p not in idea.shown]

        self._drop((n for n in state.running if z_score(elsewhere(n)) < RACE_Z), "It broke other problems.")
        ranked = sorted(state.running, key=lambda n: (-len(state.ideas[n].mends), -sum(elsewhere(n))))
        finalist, clashing = self._joined(state.lines[0], ranked)
        finalists = [finalist]
        if clashing and (finalist == state.lines[0] or self._spare >= 2 * self._one_pass):
            first = state.ideas[clashing[0]].candidate
            finalists.append(self._joined(first, clashing[1:])[0])
        joined = {idea for each in finalists for idea in state.candidates[each].ideas}
        self._drop(
            (n for n in ranked if n not in joined), "Another edit mended the same problems, or the same passage."
        )
        self._measure("measure", [each for each in dict.fromkeys(finalists) if each not in state.lines])

    def _joined(self, base: int, ideas: list[int]) -> tuple[int, list[int]]:
        """The base with each edit that mends something new, and the edits that don't fit on it."""
        state, clashing, covered = self.state, [], set[str]()
        taken, parent = list(state.candidates[base].ideas), base
        if state.candidates[base].score is None:  # It is itself one of this generation's.
            parent, covered = state.candidates[base].parent, set(state.ideas[taken[-1]].mends)
        for number in ideas:
            idea, trying = state.ideas[number], [*taken, number]
            spec, fitted = state.apply(trying)
            if len(state.quoted(trying)) > state.most_examples or is_too_large(state.start, spec):
                continue
            if fitted != trying:
                clashing.append(number)
            elif not covered.issuperset(idea.mends):
                taken, covered = trying, covered.union(idea.mends)
        return state.candidate_with(taken, parent), clashing

    def _weigh(self, ending: str) -> None:
        state = self.state
        state.ending = ending
        state.lines.sort(key=lambda line: -(state.candidates[line].score or 0))
        trials = self.purse.trials - self._one_pass - TRIED_WITHOUT * len(state.leader.ideas)
        self._run("weigh", deal_halves(state, trials, self.rng) if len(state.leader.ideas) > 1 and trials > 0 else [])

    def _trim(self) -> None:
        state = self.state
        state.running = worth_keeping(state) if state.halves else list(state.leader.ideas)
        tries = [order for orders in tries_without(state, state.running).values() for order in orders]
        orders = [order for candidate, problem in tries for order in self._lacking(candidate, [problem])]
        self._run("trim", orders[: max(self.purse.trials - self._one_pass, 0)])

    def _check(self) -> None:
        state = self.state
        last = state.candidate_with(without_repeats(state, state.running), state.lines[0])
        state.running = []
        if state.candidates[last].score is None:  # It may have been made as one of the halves.
            state.candidates[last].parent = state.lines[0]
        state.finalists = [last]
        # Afresh, since the results that made it the leader flatter it.
        problems = [] if last == START else state.scored(last) * self._seeds
        self._run("check", (Order(last, problem) for problem in problems))

    def _choose_last(self) -> None:
        state, [last] = self.state, self.state.finalists
        candidate, state.stage = state.candidates[last], "done"
        if last != START:
            candidate.results = {problem: candidate.results[problem][-self._seeds :] for problem in state.scored(last)}
            candidate.trials_before = state.trials if candidate.score is None else candidate.trials_before
            candidate.score = fmean(map(candidate.mean, candidate.results))
        if self._z(last, state.lines[0]) > CHECK_Z:
            state.lines = [last]
        for number in state.leader.ideas:  # Where too much was pruned, all are back.
            state.ideas[number].fate = ""
