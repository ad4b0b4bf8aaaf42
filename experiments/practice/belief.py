"""Which reading the practice model believes in. The writer and the resolver choose alike."""

from collections.abc import Sequence
from random import Random

from experiments.practice.prompt import Prompt
from experiments.practice.study import Study

# Each reading has weight 1, multiplied by these.
LONE_RIVAL_ODDS = 3  # For the reference, if it has just one rival. With more, the docstring favours none.
WEIGHING_ODDS = 10  # For the reference, when told to tell interpretations apart.
STYLE_ODDS = 3  # For the reading with the shortest results, or the longest, when told to prefer it.


def choose_reading(study: Study, prompt: Prompt, rng: Random, among: Sequence[int] = ()) -> int:
    """One of the readings that best fit the frozen witnesses."""
    weights = [1.0] * len(study.readings)
    weights[0] *= LONE_RIVAL_ODDS if len(weights) == 2 else 1
    weights[0] *= WEIGHING_ODDS if prompt.advice.discriminate else 1
    lengths = [reading.length for reading in study.readings]
    for told, favoured in ((prompt.advice.compact, min(lengths)), (prompt.advice.verbose, max(lengths))):
        for index, length in enumerate(lengths):
            weights[index] *= STYLE_ODDS if told and length == favoured else 1
    misfits = {
        index: sum(study.readings[index].results[call] != result for call, result in prompt.frozen.items())
        for index in among or range(len(weights))
    }
    best = [index for index, count in misfits.items() if count == min(misfits.values())]
    return rng.choices(best, [weights[index] for index in best])[0]
