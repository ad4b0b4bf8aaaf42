import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.optimizer.merging import merge_text


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
@pytest.mark.parametrize("start", ["Sort it. ", "Sort it.\n", "Sort it.\n\n", ""])
@pytest.mark.parametrize("end", ["", "\n\n{{text}}"])
def test_a_later_draft_adds_only_what_is_new(start, gap, end):
    base, first, second = (start + text for text in ("", "Be brief.", f"Be brief.{gap}Be kind."))
    assert merge_text(base.strip() + end, second + end, first + end) == second + end
    assert merge_text(base.strip() + end, first + end, second + end) == second + end


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("One. Two. Three.", "Uno. Two. Three.", "One. Two. Tres.", "Uno. Two. Tres."),
        ("A", "A\nShared.\nMine.", "A\nShared.\nYours.", "A\nShared.\nYours.\nMine."),
        ("A", "A\n\nMine.", "A\n\nYours.", "A\n\nYours.\n\nMine."),
        ("Old.\nEnd", "New. More.\nEnd", "New.\nEnd", "New. More.\nEnd"),
        ("P\n\nQ\n\nR", "Q\n\nR\n\nP", "P\n\nQ\n\nS\n\nR", "Q\n\nS\n\nR\n\nP"),
    ],
)
def test_changes_that_agree(base, ours, theirs, merged):
    assert merge_text(base, ours, theirs) == merged


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        pytest.param("Q\n\nR\n\nS\n\nP", "Q\n\nR\n\nS", id="moved and deleted"),
        pytest.param("Q\n\nR\n\nS\n\nP", "P2\n\nQ\n\nR\n\nS", id="moved and edited"),
        pytest.param("Q\n\nR\n\nS\n\nP", "Q\n\nR\n\nP\n\nS", id="moved to two places"),
        pytest.param("New\n\nP\n\nQ\n\nR\n\nS", "P\n\nQ\n\nR\n\nS\n\nNew", id="added in two places"),
    ],
)
def test_changes_that_do_not(ours, theirs):
    assert merge_text("P\n\nQ\n\nR\n\nS", ours, theirs) is None
    assert merge_text("P\n\nQ\n\nR\n\nS", theirs, ours) is None


SIDE = st.lists(st.sampled_from("abcdXY"), unique=True)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(SIDE, SIDE, st.sampled_from([". ", ".\n", ".\n\n"]))
def test_nothing_comes_back_is_lost_or_is_said_twice(ours, theirs, gap):
    merged = merge_text(*("".join(letter + gap for letter in side).strip() for side in ("abcd", ours, theirs)))
    if merged is not None:
        kept = set(ours) & set(theirs) | {*ours, *theirs} & set("XY")
        assert sorted(merged.split()) == sorted(f"{letter}." for letter in kept)
