import asyncio
from dataclasses import replace

import pytest

from experiments.optimizer.propose import propose
from experiments.providers.base import Outage, Reply, RequestRejected
from tests.experiments.optimizer.benchmark import FINDINGS, PIPELINE, SUM, edited, failure

GOOD = "=== REASON ===\nIt rambles.\n=== TEMPLATE system ===\nBe exact."
BAD = "=== REASON ===\nLess is more.\n=== TEMPLATE user ===\nAnswer."


def step(*replies, findings=FINDINGS, finish="stop", context=10**6):
    asked, script = {}, iter(replies)

    async def ask(position, request):
        if len(request.user) > context:
            raise RequestRejected("Too long.")
        asked[position] = request
        if isinstance(reply := next(script), Exception):
            raise reply
        return Reply(reply, "scripted", 1, 1, 0.0, finish)

    return asyncio.run(propose(ask, PIPELINE, findings)), asked


def test_a_sound_proposal_takes_one_call():
    proposal, asked = step(GOOD)
    assert (proposal.candidate, proposal.reason, proposal.invalid_replies) == (
        edited(system="Be exact."),
        "It rambles.",
        [],
    )
    assert [(position, request.role) for position, request in asked.items()] == [("proposal", "optimizer")]


def test_a_repair_is_told_the_faults():
    proposal, asked = step(BAD, GOOD)
    assert proposal.candidate == edited(system="Be exact.")
    assert [invalid.reply for invalid in proposal.invalid_replies] == [BAD]
    assert "> Answer.\n- The template user must keep {{question}}." in asked["repair"].user


def test_there_is_one_chance_to_repair():
    proposal, asked = step(BAD, "No idea.", GOOD)
    assert (proposal.candidate, len(proposal.invalid_replies), list(asked)) == (None, 2, ["proposal", "repair"])


def test_half_a_template_is_never_a_candidate():
    proposal, _ = step(GOOD, f"{GOOD}\n=== END ===\nAnd anoth", finish="length")
    assert "cut off" in proposal.invalid_replies[0].violations[0]
    assert proposal.candidate == edited(system="Be exact.")


def test_an_outage_is_no_invalid_proposal():
    with pytest.raises(Outage):
        step(BAD, Outage("quota", "Spent."))


def test_a_small_model_gets_a_shorter_briefing():
    findings = replace(FINDINGS, failures=[failure(n, SUM, f"{n} word " * 150) for n in range(100)])
    proposal, asked = step(GOOD, findings=findings, context=10_000)
    assert asked["proposal/shorter/shorter"].user == proposal.briefing.user
    with pytest.raises(RequestRejected):
        step(GOOD, context=10)
