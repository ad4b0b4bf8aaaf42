import pytest

from tests.quiz import answer
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def test_a_sweep_that_is_killed_goes_on_and_its_row_can_be_proposed(lab, model):
    model.reply, model.delay = answer, 0.02
    lab.quiz("quiz", 100)
    running = lab.spawn("sweep quiz --model openai:gpt-4o --model openai:gpt-4o-mini --concurrency 4")
    wait_until(lambda: model.count > 60)
    lab.kill(running)

    cheap, dear = lab.command("resume")["rows"]
    assert (cheap["score"], cheap["frontier"], dear["score"], dear["frontier"]) == (0.5, True, 0.5, False)
    assert model.count <= 200 + 4
    proposed = lab.command(f"propose quiz --row {cheap['row']} --require no-worse")
    assert proposed["sentence"].startswith("94% cheaper; any loss is under") and proposed["trials"] >= 200
