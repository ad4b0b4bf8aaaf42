from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.optimizer.proposal import read_proposal
from tests.experiments.optimizer.benchmark import PARENT, edited


def read(reply, parent=PARENT):
    return read_proposal(reply, parent, ["maths", "places"])


def test_every_kind_of_change():
    reading = read(
        "=== REASON ===\nBecause.\n=== TEMPLATE user ===\nQ: {{question}}\n=== APPEND user ===\nA:\n"
        "=== REPLACE IN system ===\nkind\n=== WITH ===\nexact\n=== GUIDANCE user FOR maths, places ===\nCheck.\n"
        "=== SET max_tokens ===\n200\n=== SET temperature = 1 ===\n=== END ===\nI hope this helps!"
    )
    assert (reading.reason, reading.faults) == ("Because.", [])
    assert reading.candidate == replace(
        edited(user="Q: {{question}}\n\nA:", system="Be exact.\nBe brief."),
        guidance={"maths": {"user": "Check."}, "places": {"user": "Check."}},
        hyperparameters={"temperature": 1.0, "max_tokens": 200},
    )


@pytest.mark.parametrize(
    "reply",
    [
        "Sure!\r\n=== REASON ===\r\nBecause.\r\n\r\n=== APPEND system ===\r\nCheck.\r\n",
        "```\n=== REASON ===\nBecause.\n=== APPEND system ===\nCheck.\n```\nThat is all.",
        "**=== Reason ===**\nBecause.\n### == append to template `System.md` ==\n```text\nCheck.\n```",
        "=== REASON: Because.\n=== APPEND system === Check.\n=== END APPEND ===",
        "REASON: Because.\n\n## APPEND system\nCheck.\nEND",
        "Reason: Because.\n\nAPPEND system: Check.\n\nEND",
        "**Reason:** Because.\n**Append to system:** Check.",
        "Reasons:\n\nBecause.\n\nAppend system:\nCheck.",
        "=== REASON ===\nBecause.\n\nAppend system: Check.\nEND",
        "=== REASON ===\nBecause.\n=== APPEND system: Check. ===",
        "`=== REASON ===`\nBecause.\n`=== APPEND: system ===`\nCheck.",
        "<think>\n=== APPEND user ===\nNo.\n</think>\nBecause.\n=== APPEND system ===\nCheck.",
    ],
)
def test_replies_as_models_write_them(reply):
    reading = read(reply)
    assert (reading.reason, reading.faults) == ("Because.", [])
    assert reading.candidate == edited(system="Be kind.\nBe brief.\n\nCheck.")


def test_a_templates_own_headings_and_fences_are_text():
    text = "=== Examples ===\n```python\nx = 1\n```\n=== End of examples ===\nREASON: why\n## END"
    assert read(f"=== REASON ===\nr\n=== TEMPLATE system ===\n{text}").candidate.templates["system"] == text


def test_prose_under_a_loose_header_is_text():
    text = "With care: think.\nSet out the steps.\nEND with the answer."
    assert read(f"Reason: r\nTEMPLATE system\n{text}").candidate.templates["system"] == text


def test_a_template_that_holds_a_header_is_never_cut_at_it():
    parent = edited(system="A\n=== END ===\nB")
    assert read("r\n=== TEMPLATE system ===\nA\n=== END ===\nC", parent).faults


def test_empty_guidance_removes_it():
    parent = replace(PARENT, guidance={"maths": {"user": "Check."}})
    assert read("r\n=== GUIDANCE user FOR maths ===\n=== END ===", parent).candidate == PARENT


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Make it better.", "no change"),
        ("=== APPEND user ===\nx", "no reason"),
        ("r\n=== APPEND judge ===\nx", "Choose from: system, user"),
        ("r\n=== GUIDANCE user FOR rivers ===\nx", "Choose from: maths, places"),
        ("r\n=== GUIDANCE user ===\nx", "needs a template and a category"),
        ("r\n=== REPLACE IN system ===\nBe\n=== WITH ===\nx", "exactly once"),
        ("r\n=== REPLACE IN system ===\nkind", "followed by a WITH"),
        ("r\n=== WITH ===\nx", "must follow"),
        ("r\n=== SET temperature ===\nwarm", "takes a number"),
        ("r\n=== SET model ===\nopenai:dear", "no hyperparameter"),
        ("r\n=== MODEL answerer ===\nopenai:dear", "Only a person"),
        ("Reason: r\nAppend: Be exact.", "Choose from: system, user"),
        ("=== REASON ===\nr\n=== APPEND user ===\n(the new instruction)", "your own words"),
        ("x" * 600_000, "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_faults(reply, fault):
    assert fault in " ".join(read(reply).faults)


PIECES = ["===", "=== ", " ===", "\n", "\n=== ", "```", "REASON", "APPEND ", "TEMPLATE ", "REPLACE ", "WITH", "SET "]
PIECES += ["GUIDANCE ", " FOR ", "END", "user", "maths", "max_tokens", "temperature", "nan", "1e999", "\0", "\ud800"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=40))
def test_any_reply_is_read_and_changes_only_what_it_may(pieces):
    reading = read("".join(pieces))
    assert reading.candidate.models == PARENT.models
    assert reading.candidate.templates.keys() == PARENT.templates.keys()
    assert reading.candidate.hyperparameters.keys() == PARENT.hyperparameters.keys()
    assert b"\0" not in "".join([reading.reason, *reading.candidate.templates.values()]).encode()


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("ab {}#*:>\n\té", max_size=60))
def test_a_template_comes_through_unchanged(middle):
    text = f"a{middle}b"
    assert read(f"=== REASON ===\nr\n=== TEMPLATE user ===\n{text}\n=== END ===").candidate == edited(user=text)
