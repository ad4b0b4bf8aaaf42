from dataclasses import replace
from random import Random

import pytest

from experiments.optimizer import changes
from experiments.optimizer.edits import Edit, apply_edits
from experiments.pipelines.request_parts import tools_text
from experiments.providers.base import Tool
from tests.experiments.optimizer.benchmark import PARENT, edited

LONG = edited(system="Be kind.\nBe brief.\n\nUse English.\nSign off.")


def words(version):
    return {place: text.split() for place, text in changes.texts(version).items()}


def together(parent, *candidates):
    return apply_edits(parent, dict(enumerate(Edit.between(parent, candidate) for candidate in candidates)))


def test_an_edit_gives_back_the_candidate_whatever_was_rewritten():
    rng, lines = Random(0), ["", "", "a", "a b", "b", "c", "  d", "e."]
    for _ in range(1000):
        old, new = ("\n".join(rng.choices(lines, k=rng.randint(0, 6))).rstrip() for _ in range(2))
        parent, candidate = edited(system=old), edited(system=new)
        spec, fitted = together(parent, candidate)
        assert (words(spec), fitted) == (words(candidate), [0]), (old, new)


def test_rewrites_of_different_passages_combine_with_additions_guidance_and_settings():
    spec, fitted = together(
        LONG,
        edited(system="Be warm.\nBe brief.\n\nUse English.\nSign off."),
        edited(system="Be kind.\nBe brief.\n\nUse English."),
        edited(system=f"{LONG.templates['system']}\n\nCheck it."),
        replace(LONG, guidance={"maths": {"user": "Add up."}}),
        replace(LONG, hyperparameters=LONG.hyperparameters | {"temperature": 0.0}),
    )
    assert fitted == [0, 1, 2, 3, 4]
    assert spec.templates["system"] == "Be warm.\nBe brief.\n\nUse English.\n\nCheck it."
    assert (spec.guidance, spec.hyperparameters["temperature"]) == ({"maths": {"user": "Add up."}}, 0.0)


def test_of_two_edits_of_one_passage_or_setting_only_the_first_fits():
    cooler, warmer = (replace(PARENT, hyperparameters={"temperature": value}) for value in (0.0, 1.0))
    spec, fitted = together(PARENT, edited(system="Say less."), edited(system="Say more."), cooler, warmer)
    assert (fitted, spec.templates["system"], spec.hyperparameters["temperature"]) == ([0, 2], "Say less.", 0.0)


def test_a_tools_description_is_edited_like_a_template():
    parent, candidate = (
        replace(PARENT, tools=tools_text([Tool("refund", text, {"type": "object"})]))
        for text in ("Pays.", "Pays back.")
    )
    assert together(parent, candidate) == (candidate, [0])


@pytest.mark.parametrize(
    ("addition", "parts"),
    [
        ("Check the sum.\n- Give the unit.", 2),
        ("Check the sum, and then\ngive the unit.", 0),
        ("Rules:\n- Check the sum.\n- Give the unit.", 0),
        ("1. Check the sum.\n2. Give the unit.", 0),
        ("Check the sum.", 0),
    ],
)
def test_only_lines_that_stand_alone_are_parts(addition, parts):
    assert len(Edit.between(PARENT, edited(system=f"{PARENT.templates['system']}\n\n{addition}")).parts()) == parts


@pytest.mark.parametrize(
    ("rewrite", "parts"),
    [
        ("Be brief. Check the sum. Round it. Be kind. Give the unit.", ["Check the sum. Round it.", "Give the unit."]),
        ("Be kinder. Be brief. Give the unit.", []),
        ("Add the numbers up.", []),
    ],
)
def test_the_parts_of_a_rewrite_are_what_it_adds_unless_it_rewords(rewrite, parts):
    found = Edit.between(PARENT, edited(system=rewrite)).parts()
    assert [part.patches[0].wording for part in found] == parts and all(part.only_adds for part in found)
