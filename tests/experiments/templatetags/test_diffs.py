from html import unescape

from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.templatetags.diffs import changed_lines, side_by_side

texts = st.text("ab <&\n\r\x0c\u2028", max_size=12)


def test_only_the_changed_words_are_marked():
    lines = changed_lines("1\n2\n3\nSay it in French.", "1\n2\n3\nSay it in <b>plain</b> French.")
    assert [(line.kind, line.html) for line in lines] == [
        ("skipped", "1 unchanged line"),
        ("same", "2"),
        ("same", "3"),
        ("removed", "Say it in French."),
        ("added", "Say it in <ins>&lt;b&gt;plain&lt;/b&gt; </ins>French."),
    ]


def test_characters_that_a_reviewer_could_not_see_are_named():
    (line,) = changed_lines("", "ok\u200b\u202e\U000e0041")
    assert strip_tags(line.html) == "okU+200BU+202EU+E0041"


def test_spaces_and_blanks_that_look_like_nothing_are_named_too():
    for character in "\u00a0\u202f\u2007\u2009\u3000\u00ad\u2800\u3164\ufe0f":
        _, added = changed_lines("10 km é", f"10{character}km é")
        assert strip_tags(added.html) == f"10U+{ord(character):04X}km é"


def test_two_answers_are_marked_where_they_differ():
    assert side_by_side("It is <billing>", "It is sales now") == (
        "It is <del>&lt;billing&gt;</del>",
        "It is <ins>sales now</ins>",
    )


@settings(derandomize=True, max_examples=100, deadline=None)
@given(texts, texts)
def test_no_difference_goes_unshown(before, after):
    lines = list(changed_lines(before, after))
    assert any(line.kind in ("added", "removed") for line in lines) == (before != after)
    for line in lines:
        if line.kind == "added" and "U+" not in line.html:
            assert unescape(strip_tags(line.html)) in after.split("\n")
