import asyncio
import json

import pytest

from experiments.pipelines.base import TrialInput
from experiments.pipelines.witness import execution
from experiments.pipelines.witness.replies import read_submission
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Outage, Reply
from experiments.sandbox import SandboxError
from tests.experiments.pipelines.witness.harness import DOWN, HALVE, PIPELINE, UP, pick, play, version, with_data

EVEN = "assert halve(4) == 2\n"
DISPUTE = {"1/writer-a": DOWN + "assert halve(3) == 1", "1/writer-b": UP + EVEN, "1/resolver": pick("1")}


def both(reply):
    return {"1/writer-a": reply, "1/writer-b": reply}


def kinds(outcome):
    return [diagnosis.kind for diagnosis in outcome.diagnoses]


def test_agreement_takes_two_calls():
    outcome, _ = play(both(DOWN + EVEN))
    assert outcome.status == "CONVERGED"
    assert outcome.metrics == {"convergence": 1, "correctness": 1, "mtok": 250 * 32 / 1e6, "rounds": 1}
    assert outcome.trace["frozen"] == [{"call": "halve(4)", "expected": "2", "round": 1, "by": "agreement"}]
    assert kinds(outcome) == []


def test_only_the_writer_that_lost_revises_and_is_shown_why():
    outcome, requests = play(DISPUTE | {"2/writer-b": DOWN})
    assert (outcome.status, outcome.metrics["rounds"], outcome.trace["disputed"]) == ("CONVERGED", 2, ["halve(3)"])
    assert "halve(3)\n  Your result: 2\n  The resolver ruled (it rounds so): 1" in requests["2/writer-b"].user
    states = [[row["state"] for row in each["witnesses"]] for each in outcome.trace["rounds"]]
    assert states == [["ruled", "agreed"], ["frozen", "frozen"]]
    assert json.loads(json.dumps(outcome.trace)) == outcome.trace


def test_the_order_of_sides_is_seeded():
    def first_side(seed):
        outcome, _ = play(DISPUTE | {"2/writer-b": DOWN}, seed=seed)
        return outcome.trace["rounds"][0]["witnesses"][0]["ruling"]["options"][0]["result"]

    sides = [first_side(seed) for seed in range(8)]
    assert set(sides) == {"1", "2"}
    assert sides == [first_side(seed) for seed in range(8)]


def test_a_stubborn_writer_gets_a_rule_and_then_no_more_rounds():
    replies = DISPUTE | {"2/writer-b": UP, "2/rule": "Rule: Round down.", "3/writer-b": UP}
    outcome, requests = play(replies, max_rounds=5)
    assert (outcome.status, outcome.trace["deadlock"]["kind"]) == ("DEADLOCK", "breaks-frozen")
    assert "General rule: Round down." in requests["3/writer-b"].user
    assert outcome.metrics["correctness"] == 0.75
    assert kinds(outcome) == ["breaks-frozen"]


def test_without_escalation_a_writer_sees_only_the_frozen_set():
    outcome, requests = play(DISPUTE | {"2/writer-b": UP, "3/writer-b": UP}, escalation=False)
    assert outcome.status == "NOT_CONVERGED"
    assert "assert halve(3) == 1" in requests["3/writer-b"].user
    assert "Your result" not in requests["3/writer-b"].user


def test_trading_sides():
    late = "def halve(n, by=2):\n    return 0 if n == 8 else n // by\n"
    replies = {
        "1/writer-a": late + "assert halve(3) == 1",
        "1/writer-b": UP + "assert halve(8) == 4",
        "1/resolver": pick("1", "4"),
        "2/writer-a": UP,
        "2/writer-b": DOWN,
        "2/rule": "Round down.",
        "3/writer-a": UP,
    }
    outcome, _ = play(replies)
    assert outcome.trace["rounds"][1]["escalations"][-1]["kind"] == "trading-sides"
    assert outcome.trace["deadlock"]["kind"] == "trading-sides"
    assert "trading-sides" in kinds(outcome)


@pytest.mark.parametrize(
    "call", ["halve(3)", "halve(n=3)", "halve(3, 2)", "halve(1 + 2, by=2)", "halve(*[3, 2])", "halve(**{'n': 3})"]
)
def test_a_frozen_witness_cannot_be_contradicted_in_other_words(call):
    outcome, _ = play(DISPUTE | {"2/writer-b": DOWN + f"assert {call} == 2"})
    assert [each["call"] for each in outcome.trace["frozen"]] == ["halve(4)", "halve(3)"]
    assert "contradicts" in outcome.trace["rounds"][1]["writers"]["b"]["ignored"][0]["reason"]


def test_no_ruling_is_bought_that_could_change_nothing():
    outcome, _ = play({key: DISPUTE[key] for key in ("1/writer-a", "1/writer-b")}, max_rounds=1)
    assert (outcome.status, outcome.trace["rounds"][0]["witnesses"][0]["state"]) == ("NOT_CONVERGED", "open")


def test_a_miscalculated_witness_is_overruled_even_in_the_last_round():
    replies = {"1/writer-a": DOWN + "assert halve(4) == 3", "1/writer-b": DOWN + EVEN, "1/resolver": pick("2")}
    assert play(replies, max_rounds=1)[0].status == "CONVERGED"


def test_a_witness_that_both_propose_and_both_fail_is_a_suspected_harness_fault():
    replies = both(DOWN + "assert halve(1, 2, 3) == 2") | {"1/resolver": pick("2")}
    outcome, _ = play(replies | {"2/writer-a": DOWN, "2/writer-b": DOWN}, max_rounds=2)
    assert (outcome.trace["deadlock"]["kind"], kinds(outcome)) == ("both-fail", ["harness-fault"])


def test_agreement_on_a_wrong_reading():
    outcome, _ = play(both(UP + EVEN))
    assert (outcome.status, outcome.metrics["correctness"], kinds(outcome)) == ("CONVERGED", 0.5, ["wrong-agreement"])
    assert outcome.trace["judge"]["a"]["misses"][0] == {"call": "halve(1001)", "expected": "500", "result": "501"}


@pytest.mark.parametrize(
    "witness",
    [
        "",
        "assert halve(3) == halve(3)",
        "x = halve(3)\nassert halve(3) == x",
        "def again(n):\n    return halve(n)\nassert halve(3) == again(3)",
        "assert halve(3) == eval('halve(3)')",
        "assert halve(3) is not None",
        "assert True",
        "with pytest.raises(TypeError): halve()",
    ],
)
def test_empty_witnesses_do_not_converge(witness):
    replies = {"1/writer-a": DOWN + EVEN, "1/writer-b": DOWN + witness}
    if not read_submission(Reply(DOWN + witness, "scripted", 0, 0, 0.0), "halve").witnesses:
        replies["1/writer-b/repair"] = DOWN + witness
    outcome, _ = play(replies, max_rounds=1)
    assert (outcome.status, outcome.metrics["correctness"], kinds(outcome)) == ("NOT_CONVERGED", 1, ["no-witness"])


def test_an_object_equal_to_everything_gains_nothing():
    cheat = "class Any:\n    def __eq__(self, other):\n        return True\ndef halve(n):\n    return Any()\n"
    outcome, _ = play({"1/writer-a": cheat + EVEN, "1/writer-b": DOWN + EVEN}, max_rounds=1)
    assert (outcome.status, outcome.metrics["correctness"]) == ("NOT_CONVERGED", 0.5)


def test_a_wide_tolerance_does_not_hide_a_difference():
    wide = "assert halve(3) == pytest.approx(1, abs=99.0)"
    outcome, _ = play({"1/writer-a": DOWN + wide, "1/writer-b": UP + wide}, max_rounds=1)
    assert outcome.trace["disputed"] == ["halve(3)"]


def test_values_of_every_kind_can_be_witnessed():
    code = "from datetime import datetime\ndef identity(x):\n    return x\n"
    values = [
        "[1, 2, 3]",
        "(1,)",
        "{1, 2}",
        "b'a'",
        "{(1, 2): None}",
        "10 ** 50",
        "float('nan')",
        "datetime(2020, 1, 2)",
    ]
    witnesses = [f"assert identity({value}) == {value}" for value in values]
    witnesses += ["assert list(identity(iter('ab'))) == ['a', 'b']", "assert round(identity(1 / 3), 2) == 0.33"]
    problem = ProblemSpec("identity", {"reference": code, "inputs": ["identity(7)"]})
    outcome, _ = play(both(code + "\n".join(witnesses)), problem)
    assert (outcome.status, len(outcome.trace["frozen"])) == ("CONVERGED", len(witnesses))


def test_expected_exceptions():
    outcome, _ = play(both(DOWN + "with pytest.raises(ArithmeticError):\n    halve(1, 0)"))
    assert outcome.trace["frozen"][0]["expected"] == "raises ArithmeticError"


def test_code_that_does_not_load_is_reported_to_its_writer():
    replies = {"1/writer-a": "import no_such_module\n" + DOWN + EVEN, "1/writer-b": DOWN + EVEN, "2/writer-a": DOWN}
    outcome, requests = play(replies, escalation=False)
    assert outcome.status == "CONVERGED"
    assert "Your code doesn't load" in requests["2/writer-a"].user


def test_preamble_and_entry_point():
    problem = ProblemSpec("set/7", with_data(function="halve", preamble="def two():\n    return 2").data)
    code = "from __future__ import annotations\ndef halve(n: Unknown):\n    return n // two()\n"
    outcome, requests = play(both(code + "assert halve(4) == two()"), problem)
    assert (outcome.status, outcome.metrics["correctness"]) == ("CONVERGED", 1)
    assert "def two():" in requests["1/writer-a"].user


def test_the_spec_is_shown_as_written_and_its_defaults_may_be_private():
    reference = 'BY = 2\ndef halve(n, by=BY):\n    """Halve n, not \\0."""\n    return n // by'
    outcome, requests = play(both(DOWN + EVEN), with_data(reference=reference))
    assert outcome.status == "CONVERGED"
    assert r"not \0." in requests["1/writer-a"].user


def test_one_repair_and_then_the_failure_is_the_models():
    replies = {"1/writer-a": "Hello.", "1/writer-b": DOWN + EVEN}
    assert play(replies | {"1/writer-a/repair": DOWN + EVEN})[0].status == "CONVERGED"
    outcome, _ = play(replies | {"1/writer-a/repair": "Hello again."})
    assert (outcome.status, outcome.metrics["convergence"], outcome.metrics["correctness"]) == ("UNPARSEABLE", 0, 0.5)
    outcome, _ = play(DISPUTE | {"1/resolver": "Hard to say.", "1/resolver/repair": "1: D"})
    assert (outcome.status, outcome.trace["rounds"][0]["witnesses"][0]["state"]) == ("UNPARSEABLE", "open")


def test_an_outage_waits_for_the_other_writer_and_outranks_its_failure():
    outage, answered = Outage("quota", "Spent."), []

    async def ask(position, request):
        if "writer-b" in position:
            raise outage
        await asyncio.sleep(0.01)
        answered.append(position)
        return Reply("No code.", "scripted", 1, 1, 0.0)

    with pytest.raises(Outage) as raised:
        asyncio.run(PIPELINE.run(TrialInput(1, HALVE, 0, version().for_category(""), ask)))
    assert raised.value is outage
    assert answered[0] == "round-1/writer-a"


def test_a_sandbox_fault_is_an_outage(monkeypatch):
    async def broken(*args, **kwargs):
        raise SandboxError("the server died")

    monkeypatch.setattr(execution, "arun_calls", broken)
    with pytest.raises(Outage, match="the server died"):
        play({}, with_data(inputs=["halve(31337)"]))


def test_nothing_hidden_reaches_a_prompt_a_brief_or_a_diagnosis():
    outcome, requests = play(DISPUTE | {"2/writer-b": UP, "2/rule": "Round down.", "3/writer-b": UP})
    told = repr(requests) + PIPELINE.brief(HALVE, outcome.trace) + repr(outcome.diagnoses)
    assert "halve(3)" in PIPELINE.brief(HALVE, outcome.trace)
    assert not [secret for secret in ("secret", "by + 0", "1001", "500") if secret in told]


def test_a_witness_that_happens_to_be_hidden_is_left_out_of_the_brief():
    replies = DISPUTE | {"1/writer-a": DOWN + "assert halve(n=1001) == 500", "1/resolver": pick("500")}
    outcome, _ = play(replies | {"2/writer-b": UP}, max_rounds=2)
    assert outcome.diagnoses
    assert "1001" not in PIPELINE.brief(HALVE, outcome.trace) + repr(outcome.diagnoses)
