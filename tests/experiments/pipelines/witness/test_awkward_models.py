import pytest

from tests.experiments.pipelines.witness.harness import DOWN, HALVE, PIPELINE, UP, pick, play

EVEN = "assert halve(4) == 2\n"
PROSE = {"1/writer-a": DOWN + EVEN, "1/writer-b": f"```\n{DOWN}```\nHalving four gives two."}


def diagnoses(outcome):
    return [(diagnosis.kind, diagnosis.text) for diagnosis in outcome.diagnoses]


@pytest.mark.parametrize("repair", [DOWN + EVEN, EVEN])
def test_witnesses_in_prose_are_asked_for_again(repair):
    outcome, requests = play(PROSE | {"1/writer-b/repair": repair})
    assert (outcome.status, outcome.metrics["rounds"], diagnoses(outcome)) == ("CONVERGED", 1, [])
    assert "no witness" in requests["1/writer-b/repair"].user


@pytest.mark.parametrize("repair", ["Sorry.", UP])
def test_the_code_is_kept_when_the_repair_has_no_witness_either(repair):
    outcome, _ = play(PROSE | {"1/writer-b/repair": repair, "2/writer-b": DOWN}, max_rounds=2)
    assert (outcome.status, outcome.metrics["correctness"]) == ("NOT_CONVERGED", 1)
    assert outcome.trace["rounds"][0]["writers"]["b"]["code"] == DOWN.strip()
    assert diagnoses(outcome) == [("no-witness", "Writer B gave no witness that counts.")]
    assert "Writer B gave no witness" in PIPELINE.brief(HALVE, outcome.trace)


def test_there_is_only_one_repair():
    outcome, _ = play(PROSE | {"1/writer-b": "Hello.", "1/writer-b/repair": DOWN, "2/writer-b": DOWN + EVEN})
    assert outcome.status == "CONVERGED"
    assert diagnoses(outcome) == [("no-witness", "Writer B gave no witness that counts until round 2.")]


def test_a_writer_is_not_blamed_for_the_others_unreadable_reply():
    outcome, _ = play(PROSE | {"1/writer-b": "Hello.", "1/writer-b/repair": "Hello."})
    assert (outcome.status, diagnoses(outcome)) == ("UNPARSEABLE", [])


def test_every_request_ends_with_the_reply_form():
    replies = {"1/writer-a": DOWN + "assert halve(3) == 1", "1/writer-b": UP, "1/writer-b/repair": EVEN}
    _, requests = play(replies | {"1/resolver": "1", "2/writer-b": UP, "2/rule": "Down.", "3/writer-b": DOWN})
    assert all(request.system.startswith("Reply with") for request in requests.values())
    assert all(request.user.endswith(request.system) for request in requests.values())


def test_a_resolver_that_always_says_a_rules_for_one_writer_throughout():
    replies = {
        "1/writer-a": DOWN + "assert halve(3) == 1\nassert halve(5) == 2",
        "1/writer-b": UP + "assert halve(7) == 4\nassert halve(9) == 5",
        "1/resolver": "Writer A is right.",
    }
    winners = []
    for seed in range(6):
        outcome, _ = play(replies | {"2/writer-a": UP, "2/writer-b": DOWN}, seed=seed, spare=True)
        winners.append([each["expected"] for each in outcome.trace["frozen"]])
    assert set(map("".join, winners)) == {"1234", "2345"}


def test_a_writer_that_contradicts_itself_is_told():
    outcome, _ = play(PROSE | {"1/writer-b": DOWN + EVEN + "assert halve(n=4) == 3"})
    assert outcome.status == "CONVERGED"
    assert "same reply" in outcome.trace["rounds"][0]["writers"]["b"]["ignored"][0]["reason"]


def test_both_writers_can_keep_breaking_a_witness():
    replies = {"1/writer-a": DOWN + EVEN, "1/writer-b": DOWN + "assert halve(3) == 9", "1/resolver": pick("9")}
    outcome, _ = play(replies | {"2/writer-a": DOWN, "2/writer-b": DOWN}, max_rounds=2)
    assert [kind for kind, _ in diagnoses(outcome)] == ["breaks-frozen"] * 2


def test_code_that_never_gives_a_result_is_diagnosed():
    broken = "import no_such_module\n" + DOWN + EVEN
    outcome, _ = play(PROSE | {"1/writer-b": broken, "2/writer-b": broken}, max_rounds=2)
    assert (outcome.status, outcome.trace["deadlock"]["kind"]) == ("DEADLOCK", "no-result")
    assert [kind for kind, _ in diagnoses(outcome)] == ["no-result"]


@pytest.mark.parametrize("body", ["raise KeyError('{}')", "return lambda: '{}'"])
def test_a_harness_fault_is_suspected_whatever_the_wording_or_the_failure(body):
    replies = {f"1/writer-{each}": f"def halve(n):\n    {body.format(each)}\n{EVEN}" for each in "ab"}
    outcome, _ = play(replies | {"1/resolver": pick("2")}, max_rounds=1, spare=True)
    assert "harness-fault" in dict(diagnoses(outcome))


@pytest.mark.parametrize(("claimed", "frozen"), [("Odd", "ValueError"), ("Missing", "Exception")])
def test_a_writers_own_exception_class_leaves_no_witness_open(claimed, frozen):
    code = "class Odd(ValueError): pass\ndef halve(n):\n    if n == 3:\n        raise {}()\n    return n // 2\n"
    own = code.format("Odd") + f"with pytest.raises({claimed}): halve(3)"
    outcome, _ = play({"1/writer-a": own, "1/writer-b": code.format("ValueError") + EVEN})
    assert (outcome.status, outcome.trace["frozen"][0]["expected"]) == ("CONVERGED", f"raises {frozen}")


def test_a_loose_exception_does_not_hide_a_difference():
    code = "def halve(n):\n    raise {}\nwith pytest.raises({}): halve(3)"
    replies = {"1/writer-a": code.format("TypeError", "Exception"), "1/writer-b": code.format("KeyError", "KeyError")}
    assert play(replies, max_rounds=1)[0].trace["disputed"] == ["halve(3)"]
