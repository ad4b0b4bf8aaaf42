import random

import pytest

from tests.experiments.runner.billing import Biller
from tests.servers import wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(2))
def test_the_bill_never_passes_the_budget_through_faults_and_kills(any_lab, model, seed):
    chance, lab = random.Random(seed), any_lab
    model.reply = biller = Biller(seed, fault_rate=0.1)
    model.delay = 0.1
    lab.quiz("quiz", 200)
    lab.command("run quiz --seeds 1 --budget 3 --concurrency 4 --detach")
    for _ in range(6):
        running, enough = lab.spawn("resume"), model.count + chance.randint(1, 8)
        wait_until(lambda running=running, enough=enough: model.count >= enough or running.poll() is not None, 60)
        lab.kill(running)
    while "budget" not in (result := lab.command("resume", status=75))["message"]:
        pass
    assert result["cost"] < biller.bill <= result["cost"] + result["uncertain_cost"] <= 3
