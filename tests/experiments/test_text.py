import json

import pytest

from experiments.text import storable_json


@pytest.mark.parametrize(("given", "kept"), [("a\x00", "a\ufffd"), ("\ud83d", "\ufffd"), ("😀 \\u0000", "😀 \\u0000")])
def test_a_trace_is_stored_without_what_a_database_refuses(given, kept):
    assert json.loads(storable_json({given: [given]})) == {kept: [kept]}
