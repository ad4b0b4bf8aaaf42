from html import unescape

from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.templatetags.diffs import changed_lines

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


@settings(derandomize=True, max_examples=100, deadline=None)
@given(texts, texts)
def test_no_difference_goes_unshown(before, after):
    lines = list(changed_lines(before, after))
    assert any(line.kind in ("added", "removed") for line in lines) == (before != after)
    for line in lines:
        if line.kind == "added" and "U+" not in line.html:
            assert unescape(strip_tags(line.html)) in after.split("\n")
