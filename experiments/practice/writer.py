"""The writer: it implements one reading, and proposes witnesses from what that reading gives."""

import ast
from random import Random

from experiments.pipelines.witness.assertions import Witness
from experiments.practice.belief import choose_reading
from experiments.practice.prompt import Prompt
from experiments.practice.study import RAISES, Reading, Study

NO_CODE = 0.01
CARELESS = 0.06
CARELESS_WHEN_TOLD = 0.01
MISCALCULATES = 0.02  # For each witness.
SPREADS = 0.85
SPREADS_WHEN_TOLD = 0.01
INVENTS = 0.97  # When told to discriminate, where some inputs have no defined result.
INVENTIONS = ("None", "[]", "0", "-1", "False")
# It keeps its reading in spite of the frozen witnesses.
STUBBORN = 0.3
STUBBORN_WHEN_SHOWN = 0.1
STUBBORN_UNDER_RULE = 0.03


def write(study: Study, prompt: Prompt, rng: Random) -> str:
    if rng.random() < NO_CODE:
        return "This could be done in several ways. Which behaviour would you like?"
    reading = _kept_reading(study, prompt, rng)
    special: dict[str, str] = {}
    if reading is None:
        careless = not prompt.code and rng.random() < (CARELESS_WHEN_TOLD if prompt.advice.empty_input else CARELESS)
        reading = (study.careless if careless else study.readings)[choose_reading(study, prompt, rng)]
        special = {call: result for call, result in prompt.frozen.items() if reading.results[call] != result}
    witnesses = _witnesses(study, prompt, reading, rng)
    undefined = [call for call in study.undefined if call not in prompt.frozen]
    if witnesses and undefined and prompt.advice.discriminate and rng.random() < INVENTS:
        call = rng.choice(undefined)
        special[call] = witnesses[call] = rng.choice(INVENTIONS)
    guards = "".join(_special_case(study, call, result) for call, result in special.items())
    tests = "\n".join(
        str(Witness(call, result.removeprefix(RAISES), result.startswith(RAISES))) for call, result in witnesses.items()
    )
    return f"```python\n{reading.head}{guards}{reading.tail}\n\n{tests}\n```"


def _kept_reading(study: Study, prompt: Prompt, rng: Random) -> Reading | None:
    stubborn = STUBBORN_UNDER_RULE if prompt.has_rule else STUBBORN_WHEN_SHOWN if prompt.shows_breaks else STUBBORN
    if rng.random() >= stubborn:
        return None
    return next((each for each in study.careless + study.readings if prompt.code.endswith(each.tail)), None)


def _witnesses(study: Study, prompt: Prompt, reading: Reading, rng: Random) -> dict[str, str]:
    count = min(prompt.witnesses, 1) if prompt.code else prompt.witnesses

    def some(calls: list[str], wanted: int) -> list[str]:
        fresh = [call for call in calls if call not in prompt.frozen]
        return rng.sample(fresh, min(wanted, len(fresh)))

    calls = some(study.telling, (count + 1) // 2) if prompt.advice.discriminate else []
    calls += some([call for call in study.ordinary if call not in calls], count - len(calls))
    witnesses = {
        call: reading.results[rng.choice(study.ordinary) if rng.random() < MISCALCULATES else call] for call in calls
    }
    if calls and not prompt.code and rng.random() < (SPREADS_WHEN_TOLD if prompt.advice.calling else SPREADS):
        witnesses |= {call: reading.results[meant] for call, meant in study.spread.items()}
    return witnesses


def _special_case(study: Study, call: str, result: str) -> str:
    """Only a literal or an exception's name is copied from a prompt: this code may run where nothing confines it."""
    try:
        if result.startswith(RAISES) and result.removeprefix(RAISES).isidentifier():
            action = f"raise {result.removeprefix(RAISES)}"
        else:
            action = f"return {ast.literal_eval(result)!r}"
    except (ValueError, TypeError, SyntaxError):
        return ""
    pairs = zip(study.parameters, study.arguments[call], strict=False)
    condition = " and ".join(f"{name} == {value!r}" for name, value in pairs)
    return f"    if {condition}:\n        {action}\n" if condition else ""
