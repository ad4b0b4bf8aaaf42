"""Estimates against the bill of a mock, once one run has shown how long the replies are, and their speed."""

import os
import re
from random import Random

from tests.bench._harness import UNLIMITED, fresh_lab
from tests.billing_mock import BillingModel
from tests.mock_model import prompt_of
from tests.running_site import kibitzer

DEAR, CHEAP = "anthropic:claude-sonnet-4-6", "anthropic:claude-haiku-4-5"
CASES, MANY_CASES = 200, 20_000
PADDING = "Mind the rules. " * 1250  # 20 kB
COMMANDS = {
    "a run of long cases": "run shop --seeds 1",
    "a candidate with 20 kB more prompt": "propose shop longer",
    "a swap of models": f"propose shop prompts --model {CHEAP} --require no-worse",
    "a sweep of two models": f"sweep shop --model {DEAR} --model {CHEAP}",
}


def reply(body):
    prompt = prompt_of(body)
    return "yes" if "Mind" in prompt or int(re.search(r"#(\d+)#", prompt)[1]) % 3 else "no"


def measure(large):
    rows = []
    with BillingModel(reply, record=False) as mock, fresh_lab(mock) as lab:
        create(lab, "shop", CASES, 3000)
        lab.command(f"run shop --seeds 2 {UNLIMITED}")
        for what, line in COMMANDS.items():
            foreseen, before = lab.command(f"{line} --dry-run")["cost"], mock.bill
            kibitzer(*f"{line} {UNLIMITED} --json".split(), env=lab.env, cwd=lab.folder)
            billed = mock.bill - before
            rows.append((what, f"${foreseen:.2f} for ${billed:.2f}", "within 25%", abs(foreseen / billed - 1) <= 0.25))
        create(lab, "large", MANY_CASES, 100)
        for name, size in (("shop", CASES), ("large", MANY_CASES)):
            started = sum(os.times()[2:4])
            lab.command(f"propose {name} longer --dry-run")
            rows.append(
                (
                    f"a dry run on {size:,} cases, start-up included",
                    f"{sum(os.times()[2:4]) - started:.1f} s of CPU",
                    "",
                    True,
                )
            )
    return rows


def create(lab, name, size, mean_length):
    luck = Random(0)
    for folder, text in (("prompts", "{{question}}"), ("longer", PADDING + "{{question}}")):
        (lab.folder / folder).mkdir(exist_ok=True)
        (lab.folder / folder / "user.md").write_text(text)
    rows = "".join(f"c{n},#{n}# {'x' * round(luck.expovariate(1 / mean_length))},yes\n" for n in range(size))
    (lab.folder / f"{name}.csv").write_text(f"id,question,expected\n{rows}")
    keys = f'pipeline = "prompt"\nmodel = "{DEAR}"\nproblems = "{name}.csv"\nprompts = "prompts"\ncheck = "exact"\n'
    (lab.folder / f"{name}.toml").write_text(keys)
    lab.command(f"new {name} --from {name}.toml")
