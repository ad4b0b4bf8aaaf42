import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from experiments.gate.calibration import World, calibrate, campaign_cost, read_world
from kibitzer_site.cli import main

SHARED = Path(__file__).parents[4] / "shared" / "gate"
needs_worlds = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/gate")
FIXED = {"split": "train", "before": {"converge": 0, "correct": 1}, "after": {"converge": 1, "correct": 1}}


def run(tmp_path, text, *options, encoding="utf-8"):
    path = tmp_path / "world.json"
    path.write_text(text, encoding=encoding)
    return CliRunner().invoke(main, ["calibrate", str(path), "--repeats", "3", *options])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_calibrate_prints_shares_and_costs(tmp_path, encoding):
    figures = json.loads(run(tmp_path, json.dumps({"problems": [FIXED]}), "--json", encoding=encoding).stdout)
    assert (figures["better"], figures["mixed"]) == (1, 0)
    assert figures["baseline_trials"] >= figures["candidate_trials"] > 0


def test_calibrate_says_that_it_simulates(tmp_path):
    assert run(tmp_path, json.dumps({"problems": [FIXED]})).stdout.startswith("Simulated")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[]", '"problems"'),
        ('{"before": [0, 1], "after": [1]}', "same length"),
        ('{"before": [0, 1], "after": [1, "1"]}', 'problem 2: "after" must be a chance'),
        ('{"before": [0], "after": [1], "shuffle": "no"}', '"shuffle" must be true or false'),
        (json.dumps({"problems": [{**FIXED, "split": "test"}]}), 'problem 1: "split"'),
        (json.dumps({"problems": [FIXED, {**FIXED, "after": {"converge": 2}}]}), 'problem 2: "after" needs "converge"'),
    ],
)
def test_a_bad_world_is_refused(tmp_path, text, cause):
    result = run(tmp_path, text)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_campaign_pays_for_its_baseline_once():
    world = World([False], [(0, 1)], [(1, 1)])
    alone = calibrate(world, 1)
    spot_checks = 2 * 3
    assert campaign_cost([world] * 3, 1) == alone["baseline_trials"] + 3 * alone["candidate_trials"] + spot_checks


def test_a_short_world_is_read_and_shuffling_takes_its_gain_away(tmp_path):
    world = {"before": [0] * 60, "after": [1] * 60}
    plain = json.loads(run(tmp_path, json.dumps(world), "--json").stdout)
    assert (plain["better"], plain["carries"], plain["candidate_trials"], plain["baseline_trials"]) == (1, 1, 60, 60)
    assert read_world(tmp_path / "world.json").held_out.count(True) == 12
    assert json.loads(run(tmp_path, json.dumps(world | {"shuffle": True}), "--json").stdout)["better"] == 0


@needs_worlds
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "verdict", "least", "most"),
    [
        *[(name, "better", 0, 0.05) for name in ("no-change", "harm", "thin-loss", "overfit", "noisy-no-change")],
        ("trade", "mixed", 0.9, 1),
        ("fix", "better", 0.8, 1),
        ("gain", "better", 0.8, 1),
        ("noisy-gain", "better", 0.94, 1),
    ],
)
def test_the_reference_worlds(name, verdict, least, most):
    assert least <= calibrate(read_world(SHARED / f"{name}.json"), 500)[verdict] <= most


@needs_worlds
@pytest.mark.slow
def test_real_changes():
    from tests.bench.gate import real_changes

    found = real_changes(repeats=12)
    assert found["clear gain"]["better"] >= 0.97
    assert found["shuffled"]["better"] <= 0.05
    assert found["clear loss"]["candidate_trials"] <= 0.25
