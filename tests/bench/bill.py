"""What a long system prompt costs on a mock that bills by the vendors' rules, against the undiscounted price."""

import json
import re
from pathlib import Path
from random import Random

from tests.bench._harness import UNLIMITED, fresh_lab
from tests.billing_mock import BillingModel
from tests.mock_model import prompt_of
from tests.running_site import kibitzer

PAIRS = Path(__file__).parents[3] / "shared" / "gate" / "real-pairs.jsonl"
MODELS = ["anthropic:claude-sonnet-4-6", "openai:gpt-6-sol"]
CASES = 300
RULES = "Follow the rule. " * 940  # 4,000 tokens, as the mock counts them.
CAMPAIGN = [*(f"rewording-{n}" for n in range(6)), *(f"loss-{n}" for n in range(3)), "gain"]
DELAY = 0.05  # So that calls overlap, and those that don't wait for a warm prefix each pay to write it.


def measure(large):
    rows = [one_run(model) for model in MODELS] + [one_run(MODELS[1], "flex = true")]
    if PAIRS.is_file():
        pairs = [pair for pair in map(json.loads, PAIRS.read_text().splitlines()) if len(pair["before"]) >= CASES]
        pairs.sort(key=lambda pair: sum(pair["before"][:CASES]) - sum(pair["after"][:CASES]))
        rows += [campaign(model, pair) for pair in pairs[: 5 if large else 1] for model in MODELS]
    return rows


def one_run(model, settings=""):
    with BillingModel(lambda body: "yes", DELAY, record=False) as mock, fresh_lab(mock) as lab:
        create(lab, model, settings)
        lab.command(f"run long --seeds 1 {UNLIMITED}")
        assert mock.count == CASES and abs(spent(lab) - mock.bill) < 1e-6
    share = mock.bill / mock.undiscounted
    measured = f"${mock.bill:.2f} for ${mock.undiscounted:.2f}: {share:.1%}"
    return f"a run of {CASES} cases on {model} {settings}".strip(), measured, "25%", share <= 1 / 4


def campaign(model, pair):
    """A recorded change gives each case two chances of passing. The gain has every case's chance after the change,
    and a loss every case's before it. The first version and each rewording toss a coin between them for each case."""
    luck = Random(0)

    def reply(body):
        version, case = re.search(r"Version (\S+)\..*#(\d+)#", prompt_of(body), re.DOTALL).groups()
        is_after = version == "gain" or (not version.startswith("loss") and Random(f"{version}/{case}").random() < 0.5)
        return "yes" if luck.random() < pair["after" if is_after else "before"][int(case)] else "no"

    with BillingModel(reply, DELAY, record=False) as mock, fresh_lab(mock) as lab:
        create(lab, model)
        verdicts = []
        for version in CAMPAIGN:
            write_prompts(lab.folder / version, version)
            done = kibitzer(*f"propose long {version} {UNLIMITED} --json".split(), env=lab.env, cwd=lab.folder)
            verdicts.append(json.loads(done.stdout)["verdict"])
        assert abs(spent(lab) - mock.bill) < 1e-6
    share = mock.bill / (11 * CASES * mock.undiscounted / mock.count)
    measured = f"${mock.bill:.2f}, {mock.count / CASES:.1f} passes: {share:.1%}; the gain was {verdicts[-1]}"
    return f"ten candidates on {model} ({pair['name']}), of eleven passes", measured, "12.5%", share <= 1 / 8


def create(lab, model, settings=""):
    write_prompts(lab.folder / "prompts", "first")
    rows = "".join(f"c{n},Is case #{n}# within the rules?,yes\n" for n in range(CASES))
    (lab.folder / "cases.csv").write_text(f"id,question,expected\n{rows}")
    keys = f'pipeline = "prompt"\nmodel = "{model}"\nproblems = "cases.csv"\nprompts = "prompts"\ncheck = "exact"\n'
    (lab.folder / "long.toml").write_text(keys + settings)
    lab.command("new long --from long.toml")


def write_prompts(folder, version):
    folder.mkdir()
    (folder / "system.md").write_text(f"Version {version}. {RULES}")
    (folder / "user.md").write_text("{{question}}")


def spent(lab):
    return lab.query("SELECT SUM(cost) FROM experiments_work")[0][0]
