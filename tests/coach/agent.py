from coach.engine import Coach
from coach.events import family_of
from coach.rules import RULES
from tests.coach.payloads import batch, event_of


class Agent:
    """The engine alone, with no database."""

    def __init__(self, tools=(), modes=None, **fields):
        self.tools = tools if isinstance(tools, dict) else {name: name for name in tools}
        self.modes, self.fields = modes or {}, fields
        self.state, self.firings, self.settled = {}, [], []

    def take(self, payload):
        event = event_of(payload | self.fields)
        saved = {name: {"mode": mode} for name, mode in self.modes.items()}
        settings = {name: rule.setting(family_of(event.model), saved.get(name, {})) for name, rule in RULES.items()}
        response = Coach(self.state, settings, self.tools, lambda rule: ("spoken", "")).take(event)
        self.firings += response.firings
        self.settled += [(rule, followed) for rule, _, followed in response.settled]
        return response

    def does(self, *turns):
        """Each turn is a call, a list of calls or a whole payload. Gives what the agent was told, by turn."""
        payloads = [batch(*t) if isinstance(t, list) else t if "hook_event_name" in t else batch(t) for t in turns]
        told = {number: self.take(payload).text for number, payload in enumerate(payloads, 1)}
        return {number: text for number, text in told.items() if text}

    @property
    def fired(self):
        return [firing.rule for firing in self.firings]
