from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.optimizer.reapply import MergeConflict, reapply
from tests.experiments.optimizer.benchmark import PARENT, edited


def version(lines):
    return edited(system="\n".join(lines))


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("abc", "Abc", "abC", "AbC"),
        ("abc", "Abc", "aBc", "ABc"),
        ("ab", "abx", "aby", "abyx"),
        ("abx", "abxy", "ab", "aby"),  # The iteration under it was rejected.
        ("ab", "abx", "Abxy", "Abxy"),
        ("abc", "ac", "xabc", "xac"),
        ("abc", "axbc", "aBc", "axBc"),
    ],
)
def test_separate_edits_merge(base, ours, theirs, merged):
    assert reapply(version(base), version(ours), version(theirs)) == version(merged)


@pytest.mark.parametrize(("ours", "theirs"), [("aXc", "aYc"), ("aXc", "ac"), ("axbc", "aybc"), ("abxc", "a")])
def test_edits_of_one_place_conflict(ours, theirs):
    assert reapply(version("abc"), version(ours), version(theirs)) == MergeConflict(["template system"])


def test_guidance_hyperparameters_and_models():
    ours = replace(PARENT, guidance={"maths": {"user": "x"}}, hyperparameters={"temperature": 1, "max_tokens": 100})
    theirs = replace(PARENT, guidance={"maths": {"user": "y"}}, models={"answerer": "ollama:other"})
    assert reapply(PARENT, ours, theirs) == replace(ours, guidance={"maths": {"user": "y\nx"}}, models=theirs.models)
    hotter = replace(PARENT, hyperparameters={"temperature": 2, "max_tokens": 100})
    assert reapply(PARENT, ours, hotter) == MergeConflict(["hyperparameter temperature"])


def test_a_change_to_a_template_that_is_gone():
    without = replace(PARENT, templates={"user": PARENT.templates["user"]})
    assert reapply(PARENT, edited(system="New."), without) == MergeConflict(["template system"])
    guided = replace(PARENT, guidance={"maths": {"system": "x"}})
    assert reapply(PARENT, guided, without) == MergeConflict(["guidance system for maths"])


def test_guidance_added_to_guidance_that_was_rejected():
    first, second = (replace(PARENT, guidance={"maths": {"user": text}}) for text in ("x", "x\n\ny"))
    assert reapply(first, second, PARENT) == replace(PARENT, guidance={"maths": {"user": "y"}})


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("abc", max_size=6), st.text("abcX", max_size=6), st.text("abcY", max_size=6))
def test_a_merge_loses_no_new_line(base, ours, theirs):
    merged = reapply(version(base), version(ours), version(theirs))
    if not isinstance(merged, MergeConflict):
        text = merged.templates["system"]
        assert (text.count("X"), text.count("Y")) == (ours.count("X"), theirs.count("Y"))
    assert reapply(version(base), version(ours), version(base)) == version(ours)
