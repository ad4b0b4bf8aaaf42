"""The resolver: it settles on one reading, and rules by it."""

from random import Random

from experiments.practice.belief import choose_reading
from experiments.practice.prompt import Prompt
from experiments.practice.study import RAISES, Study

LAPSE = 0.02  # It picks the first option, whatever that is.
RULE = "Rule: Follow the reading that the settled results imply on every input, not only on the calls listed."


def resolve(study: Study, prompt: Prompt, rng: Random) -> str:
    offered = [
        sum(reading.results.get(call) in options.values() for call, options in prompt.disputes)
        for reading in study.readings
    ]
    among = [index for index, count in enumerate(offered) if count == max(offered)]
    reading = study.readings[choose_reading(study, prompt, rng, among)]
    lines = []
    for number, (call, options) in enumerate(prompt.disputes, 1):
        meant = reading.results.get(study.spread.get(call, call))
        labels = [label for label, result in options.items() if result == meant and call not in study.undefined]
        if rng.random() < LAPSE:
            lines.append(f"{number}: A - It looks plausible.")
        elif labels:
            lines.append(f"{number}: {labels[0]} - This is how I read the docstring.")
        else:
            labels = [label for label, result in options.items() if not result.startswith(RAISES)]
            lines.append(f"{number}: {rng.choice(labels or ['A'])} - The docstring doesn't say.")
    return "\n".join(lines)
