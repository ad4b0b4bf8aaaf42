"""A provider that fails at random, and keeps its own account of what it would charge."""

import random

from experiments.providers.registry import price
from tests.mock_model import CUT_OFF, HTML, QUOTA, error, prompt_of, throttled
from tests.quiz import PRICED

BILLED_FAULTS = [error(504, "timeout", "Gateway timeout."), error(500, "api_error", "Oops."), CUT_OFF, HTML]
FREE_FAULTS = [throttled(0), error(503, "overloaded_error", "Overloaded."), QUOTA]
LONGEST_REPLY = 4096


class Biller:
    """It bills when a request arrives, whether or not anyone is left to read the reply."""

    def __init__(self, seed, fault_rate):
        self.random, self.fault_rate, self.bill = random.Random(seed), fault_rate, 0.0

    def __call__(self, body):
        fault = self.random.choice(BILLED_FAULTS * 3 + FREE_FAULTS) if self.random.random() < self.fault_rate else None
        if fault in FREE_FAULTS:
            return fault
        tokens = self.random.choice([LONGEST_REPLY, LONGEST_REPLY, self.random.randint(1, LONGEST_REPLY)])
        self.bill += price(PRICED, len(prompt_of(body)) // 4 + 1, tokens)
        return fault or "word" * (tokens - 1) + "."
