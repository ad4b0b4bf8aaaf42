"""The policy of a search: given the results so far, what to run or ask next.

A generation asks for many edits, tries each on the failures that it was shown, races those that mend some, drops those
that repeat another or do harm, and measures the rest together. Nothing here is a verdict, so the thresholds only trade
cost against progress.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from experiments.optimizer.asking import FAILURES_SHOWN, enter, next_question
from experiments.optimizer.invariants import is_too_large
from experiments.optimizer.pruning import TRIED_WITHOUT, deal_halves, note_halves, repeats, too_costly, tries_without
from experiments.optimizer.search_state import START, Order, Stage, State, z_score

TRIALS_PER_CALL = 31  # of the optimizer
FEWEST_CALLS = 8
ENOUGH_PROBLEMS = 60  # With fewer, too few can be kept back for a verdict to show much.
VERDICT_SHARE, LARGEST_VERDICT_SHARE, MOST_VERDICT_SEEDS = 0.12, 0.3, 6
PILOT = 6  # These show what a trial costs, before the sample is sized.
PASSES = 14  # The training sample is small enough to be tried whole this often.
FEWEST_PROBLEMS, FEW_PROBLEMS, MOST_PROBLEMS = 10, 30, 1000
DEALT_SHARE = 0.6  # of a pass, in each generation
MOST_QUESTIONS = 18
TRIALS_PER_QUESTION = 2 * FAILURES_SHOWN
LIKELY_TRIALS = 10  # that a question leads to, its race included
MENDS = 0.5  # of what a problem lacked
RIVALS_MET = 4
RACE_Z, LEAD_Z, RIVAL_Z, CHECK_Z = -1.5, -0.3, -1.5, -1.3
STALLED_AFTER = 6
ADDS_NOTHING = "It adds nothing beside the other edits."
TOO_COSTLY = "It costs more on other problems than it mends."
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
            "widen": self._ask,
            "ask": self._try,
            "try": self._split,
            "split": self._race,
            "race": self._sift,
            "sift": self._deal,
            "deal": self._combine,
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
        every, size = [*state.problems.items(), *state.reserve.items()], largest_sample(self.purse.trials)
        state.problems, state.reserve = dict(every[:size]), dict(every[size:])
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
        for number in ideas:  # It may have been about to lose some.
            state.ideas[number].fate = ""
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
        kept = state.candidate_with([n for n in finalist.ideas if n not in new or n in state.running], finalist.parent)
        if kept == number or kept not in (START, *state.lines):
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
        tried = (p for p in problems if p in new.results and p in old.results and p not in quoted)
        return [p for p in tried if old.fails(p) and new.quality(p) - old.quality(p) >= MENDS * (1 - old.quality(p))]

    def _drop(self, ideas: Iterable[int], fate: str) -> None:
        for number in list(ideas):
            self.state.ideas[number].fate = fate
            self.state.running = [other for other in self.state.running if other != number]

    @property
    def _spare(self) -> int:
        """The trials left for generations, after those for pruning and for measuring what is left."""
        state = self.state
        return self.purse.trials - (self._one_pass + TRIED_WITHOUT * len(state.leader.ideas)) * state.has_found

    @property
    def _room(self) -> int:
        """The spare trials, less those for measuring what this generation finds."""
        return max(self._spare - self._one_pass, 0)

    def _ask(self) -> None:
        state = self.state
        state.running = []
        failing = {line: [p for p in state.scored(line) if state.candidates[line].fails(p)] for line in state.lines}
        failures = len(failing[state.lines[0]])
        spare = self._spare
        generations = max(
            (spare - LIKELY_TRIALS * self.purse.calls) // self._one_pass, spare // (4 * self._one_pass), 1
        )
        # Each may take a repair, but a budget that covers only one call is still worth a first question.
        calls = self.purse.calls
        count = min(
            calls // max(generations, 2) or calls // 2 or (0 if state.generation else calls),
            self._room // TRIALS_PER_QUESTION,
            MOST_QUESTIONS,
        )
        if count > 0 and failures < max(count, FAILURES_SHOWN) and (more := self._room_for_problems):
            self._widen(more)
        elif not failures:
            which = f"the {len(state.problems):,} training problems that it tried"
            self._weigh(f"None of {which} fails{' any more' if state.leader.ideas else ''}.")
        elif state.generations_without_gain >= STALLED_AFTER:
            self._weigh(f"It stalled: {STALLED_AFTER} generations in a row found nothing better.")
        elif count < 1:
            self._weigh(self._spent)
        else:
            state.stage, state.generation = "ask", state.generation + 1
            lines = [state.lines[-1 if turn % 4 == 3 else 0] for turn in range(min(count, failures))]
            state.questions = [next_question(state, line, failing[line], self.rng) for line in lines if failing[line]]

    @property
    def _room_for_problems(self) -> int:
        """Half as many again, or fewer if that would leave no trials for a generation on them all."""
        state = self.state
        left = self._room - self._one_pass - TRIALS_PER_QUESTION
        each = self._seeds * (len({START, *state.lines}) + 3)
        return max(min(len(state.reserve), len(state.problems) // 2 + 1, left // each), 0)

    def _widen(self, count: int) -> None:
        state, new = self.state, list(self.state.reserve)[:count]
        state.problems |= {problem: state.reserve.pop(problem) for problem in new}
        self._run("widen", (o for each in sorted({START, *state.lines}) for o in self._lacking(each, new, self._seeds)))

    def _try(self) -> None:
        """After a generation that found nothing, an edit gets more failures: it may mend a share of all of them."""
        state, orders = self.state, list[Order]()
        affordable = self._room // max(2 * len(state.running), 1)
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
        """One piece of advice may do the good and another only harm, so each is tried alone.

        So is what a rewrite adds, if the rewrite doesn't fit beside the other edits.
        """
        state, orders = self.state, list[Order]()
        self._note_mends()
        fitting = state.apply(state.leader.ideas + state.running)[1]
        for number in list(state.running):
            whole = state.ideas[number]
            stays_whole = whole.quotes or (number in fitting and not whole.edit.only_adds)
            parts = [] if stays_whole else whole.edit.parts()
            if len(orders) + len(parts) * len(whole.mends) <= self._room:
                for part in parts:
                    enter(state, replace(whole, edit=part, shown=whole.mends, mends=[], whole=number))
                    orders += self._lacking(state.ideas[-1].candidate, whole.mends)
        self._run("split", orders)

    def _race(self) -> None:
        """Each edit meets some of what the others mended. One that can't be dealt into halves meets more."""
        state = self.state
        split = {idea.whole for idea in state.ideas} & set(state.running)
        self._note_mends()
        for number in sorted(each for each in split if each is not None):
            by_parts = {problem for idea in state.ideas if idea.whole == number for problem in idea.mends}
            if len(set(state.ideas[number].mends) - by_parts) < 2:  # One more could well be churn.
                self._drop([number], "Its parts were tried one by one.")
        ideas = [state.ideas[number] for number in state.running]
        mended = [problem for idea in ideas for problem in idea.mends[:1]]
        each = self._one_pass // 2 // max(sum(not idea.edit.only_adds for idea in ideas), 1)
        orders = []
        for idea in ideas:
            tried = state.candidates[idea.candidate].results
            touched = [p for p in state.scored(idea.candidate) if idea.edit.touches(state.problems[p])]
            rivals = [problem for problem in dict.fromkeys(mended) if problem in touched and problem not in tried]
            if idea.edit.only_adds:
                problems = self.rng.sample(rivals, min(RIVALS_MET, len(rivals)))
            else:
                problems = rivals + self.rng.sample(touched, min(max(each - len(rivals), RIVALS_MET), len(touched)))
            orders += self._lacking(idea.candidate, dict.fromkeys(problems))
        self._run("race", self.rng.sample(orders, min(len(orders), self._room)))

    def _sift(self) -> None:
        state = self.state
        self._note_mends()

        def elsewhere(number: int) -> list[float]:
            idea = state.ideas[number]
            return [gain for p, gain in state.gains(idea.candidate, idea.parent).items() if p not in idea.shown]

        self._drop((n for n in state.running if z_score(elsewhere(n)) < RACE_Z), "It broke other problems.")
        state.running.sort(key=lambda n: (-len(state.ideas[n].mends), -sum(elsewhere(n))))
        self._try_without("sift", state.leader.ideas, self._new, self._room)

    def _try_without(self, stage: Stage, base: list[int], ideas: list[int], most: int) -> None:
        tries = [order for orders in tries_without(self.state, base, ideas).values() for order in orders]
        orders = [order for candidate, problem in tries for order in self._lacking(candidate, [problem])]
        self._run(stage, orders[: max(most, 0)])

    @property
    def _new(self) -> list[int]:
        """The edits of this generation that would join the leader's."""
        old = self.state.leader.ideas
        return self._joined(old, self.state.running)[0][len(old) :]

    def _deal(self) -> None:
        state = self.state
        self._drop(repeats(state, state.leader.ideas, self._new), ADDS_NOTHING)
        new, trials = self._new, min(int(DEALT_SHARE * self._one_pass), self._room)
        self._run("deal", deal_halves(state, state.leader.ideas + new, trials, self.rng) if len(new) > 1 else [])

    def _combine(self) -> None:
        state = self.state
        note_halves(state)
        costly, old = too_costly(state, state.leader.ideas + state.running), state.leader.ideas
        self._drop(costly, TOO_COSTLY)
        ranked = list(state.running)
        taken, clashing = self._joined([number for number in old if number not in costly], ranked)
        finalist = state.candidate_with(taken, state.lines[0])
        finalists = [finalist]
        if clashing and (finalist == state.lines[0] or self._spare >= 2 * self._one_pass):
            first = state.ideas[clashing[0]]
            taken = self._joined(state.candidates[first.candidate].ideas, clashing[1:], first.mends)[0]
            finalists.append(state.candidate_with(taken, first.parent))
        joined = {idea for each in finalists for idea in state.candidates[each].ideas}
        self._drop(
            (n for n in ranked if n not in joined), "Another edit mended the same problems, or the same passage."
        )
        self._measure("measure", [each for each in dict.fromkeys(finalists) if each not in state.lines])

    def _joined(self, base: list[int], ideas: list[int], mended: Iterable[str] = ()) -> tuple[list[int], list[int]]:
        """The base with each edit that mends something new, and the edits that don't fit on it."""
        state, clashing, covered, taken = self.state, [], set(mended), self.state.apply(base)[1]
        for number in ideas:
            idea, trying = state.ideas[number], [*taken, number]
            spec, fitted = state.apply(trying)
            if len(state.quoted(trying)) > state.most_examples or is_too_large(state.start, spec):
                continue
            if fitted != trying:
                clashing.append(number)
            elif not covered.issuperset(idea.mends):
                taken, covered = trying, covered.union(idea.mends)
        return taken, clashing

    def _weigh(self, ending: str) -> None:
        state = self.state
        state.ending = ending
        state.lines.sort(key=lambda line: -(state.candidates[line].score or 0))
        trials = self.purse.trials - self._one_pass - TRIED_WITHOUT * len(state.leader.ideas)
        self._run("weigh", deal_halves(state, state.leader.ideas, min(trials, 2 * self._one_pass), self.rng))

    def _trim(self) -> None:
        state = self.state
        note_halves(state)
        state.running = list(state.leader.ideas)
        self._drop(too_costly(state, state.running), TOO_COSTLY)
        self._try_without("trim", [], state.running, self.purse.trials - self._one_pass)

    def _check(self) -> None:
        state = self.state
        self._drop(repeats(state, [], state.running), ADDS_NOTHING)
        last = state.candidate_with(state.running, state.lines[0])
        state.running = []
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
