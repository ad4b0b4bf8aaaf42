"""Runs the rules over one agent's events and decides which of them is heard. Plain Python."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

from coach.events import Event
from coach.rules import RULES
from coach.rules.base import Advice, Episode, Rule, Setting, Tools

PREFIX = "[kibitzer] "
Delivery = Literal["spoken", "withheld", "observed"]
# Why a firing went the way it did. Only "drawn" ones, spoken or withheld by lot, can be compared.
Reason = Literal["", "drawn", "redirected", "mode", "backed-off", "past"]
Draw = Callable[[str], tuple[Delivery, Reason]]


@dataclass(frozen=True)
class Firing:
    rule: str
    text: str
    call: str
    turns: list[str]  # the ids of the turns spent in the pattern so far
    delivery: Delivery
    reason: Reason


@dataclass
class Response:
    firings: list[Firing] = field(default_factory=list)
    # Earlier firings whose outcome is now known: the rule, the id of the event that fired it, and whether followed.
    settled: list[tuple[str, str, bool]] = field(default_factory=list)
    # Earlier firings whose pattern goes on in this turn: the rule, and the id of the event that fired it.
    continued: list[tuple[str, str]] = field(default_factory=list)
    text: str = ""  # for the agent
    redirect: bool = False


@dataclass
class Coach:
    """`state` is JSON of a bounded size, and is changed in place. `draw` says if a rule's advice is spoken."""

    state: dict[str, Any]
    settings: Mapping[str, Setting]
    tools: Tools
    draw: Draw

    def take(self, event: Event) -> Response:
        response = Response()
        if event.kind == "intent":
            self._intercept(event, response)
            return response
        floor_taken = bool(self.state.pop("redirected", None)) and event.kind == "turn"
        for rule in RULES.values():
            memory = self._memory(rule)
            if "waiting" in memory:
                self._follow_up(rule, memory["waiting"], event, response)
            if event.kind == "stop":
                continue
            episode = memory["episode"]
            advice = self._watch(rule, episode, event)
            if episode.get("fired") and episode.pop("marked", None):
                response.continued.append((rule.name, str(episode["fired"])))
            if not advice or episode.get("fired"):
                continue
            if self.settings[rule.name].mode == "observe":
                self._fire(rule, advice, event, response, "observed", "mode")
            elif self._backs_off(rule):
                self._fire(rule, advice, event, response, "observed", "backed-off")
            elif not floor_taken:
                # A rule that is outranked stays unfired, and speaks in a later turn if its pattern goes on.
                floor_taken = True
                self._fire(rule, advice, event, response, *self.draw(rule.name))
        return response

    def _intercept(self, event: Event, response: Response) -> None:
        """Block the matching calls of one turn. An agent that insists in the next gets its way."""
        for rule in RULES.values():
            episode = self._memory(rule)["episode"]
            if self.settings[rule.name].mode != "redirect" or not (advice := self._watch(rule, episode, event)):
                continue
            if not episode.get("fired"):
                self.state["redirected"] = rule.name
                self._fire(rule, advice, event, response, "spoken", "redirected")
            if self.state.get("redirected") == rule.name:
                response.text, response.redirect = PREFIX + advice.text, True

    def _watch(self, rule: Rule, episode: Episode, event: Event) -> Advice | None:
        setting = self.settings[rule.name]
        # A rule that is off keeps watching, so that its counts are right when it is turned on.
        advice = rule.watch(episode, event, setting.thresholds, self.tools)
        return None if setting.mode == "off" else advice

    def _fire(
        self, rule: Rule, advice: Advice, event: Event, response: Response, delivery: Delivery, reason: Reason
    ) -> None:
        memory, spoken = self._memory(rule), delivery == "spoken"
        if "waiting" in memory:
            self._settle(rule, rule.lapsed, response)
        memory["episode"]["fired"] = event.id
        turns = memory["episode"].pop("marked", [])
        memory["waiting"] = {"event": event.id, "about": advice.about, "turns": rule.patience, "spoken": spoken}
        response.firings.append(Firing(rule.name, PREFIX + advice.text, advice.call, turns, delivery, reason))
        if spoken:
            response.text = PREFIX + advice.text

    def _follow_up(self, rule: Rule, waiting: dict[str, Any], event: Event, response: Response) -> None:
        if event.kind != "turn":
            if rule.lapsed is not None:
                self._settle(rule, rule.lapsed, response)
        elif event.work:
            waiting["turns"] -= 1
            followed = rule.followed(waiting["about"], event)
            if followed is not None or not waiting["turns"]:
                self._settle(rule, rule.lapsed if followed is None else followed, response)

    def _settle(self, rule: Rule, followed: bool | None, response: Response) -> None:
        memory = self._memory(rule)
        waiting = memory.pop("waiting")
        if followed is not None:
            response.settled.append((rule.name, waiting["event"], followed))
        if waiting["spoken"]:
            # Not followed twice in a row, a rule sits out one episode; then three, seven and so on.
            memory["ignored"] = 0 if followed else memory.get("ignored", 0) + 1
            memory["sit_out"] = 2 ** max(memory["ignored"] - 1, 0) - 1

    def _backs_off(self, rule: Rule) -> bool:
        memory = self._memory(rule)
        if not memory.get("sit_out"):
            return False
        memory["sit_out"] -= 1
        return True

    def _memory(self, rule: Rule) -> dict[str, Any]:
        memory: dict[str, Any] = self.state.get(rule.name) or self.state.setdefault(rule.name, {"episode": {}})
        return memory


def without_speaking(state: dict[str, Any]) -> dict[str, Any]:
    """A replay's state, for an agent that heard none of its advice and so has ignored none."""
    state = deepcopy(state)
    for memory in (state[name] for name in RULES if name in state):
        memory.update(ignored=0, sit_out=0)
        memory.get("waiting", {})["spoken"] = False
    return state
