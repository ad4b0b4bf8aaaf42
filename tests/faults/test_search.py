import pytest

from tests.search_world import START, World
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def test_a_search_that_is_killed_again_and_again_ends_with_its_verdict(any_lab, model):
    world = World(100, cases=120, topics=5)
    model.reply, model.delay = world.reply, 0.01
    world.write_experiment(any_lab.folder)
    any_lab.command("new tickets --from experiment.toml")
    kills = {"optimize tickets --trials 1000 --concurrency 4 --budget 50": 40, "resume 1": 85, "resume": 400}
    for line, calls in kills.items():
        running = any_lab.spawn(line)
        wait_until(lambda calls=calls: model.count > calls, 120)
        any_lab.kill(running)

    found = any_lab.command("resume")
    assert found["verdict"] == "better" and world.truth(found["best"]["system"]) > world.truth(START) + 0.15
    assert found["trials"] <= 1000 and model.count <= found["trials"] + found["optimizer_calls"] + 4 * len(kills)


def test_a_search_works_on_the_users_own_function(lab, model):
    world = World(100, cases=90, topics=3)
    model.reply = world.reply
    world.write_experiment(lab.folder)
    (lab.folder / "bot.py").write_text(
        "import re\n"
        "def answer(case, prompts):\n"
        "    number, topic = re.search(r'T(\\d+) on (K\\d+)', prompts['user']).groups()\n"
        "    known = topic == 'K0' or f'For {topic} tickets' in prompts['system']\n"
        "    return f'queue-{int(number) % 7}' if known else f'unsure-{topic}'\n"
    )
    settings = lab.folder / "experiment.toml"
    own = 'pipeline = "python"\nfunction = "bot:answer"\ncost = 0\n'
    settings.write_text(own + settings.read_text().split("\n", 2)[2])
    lab.command("new tickets --from experiment.toml")
    found = lab.command("optimize tickets --trials 700")
    assert (found["verdict"], found["gain"]["after"], len(found["iterations"][0]["edits"])) == ("better", 1, 3)
