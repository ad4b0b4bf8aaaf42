"""Whatever is done to a field, a reader gives events that can be stored, or a message."""

import io
import json
from contextlib import suppress

from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.readers.transcript import Transcript
from experiments.errors import InputError
from experiments.text import storable
from tests.coach.payloads import USAGE, bash, batch, call, event_of, miss, read, transcript
from tests.coach.readers.test_codex import ROLLOUT, SCRIPTED

ODD = st.sampled_from(
    [None, True, -1, 1e300, "", "\x00\ud800", "0001-01-01T00:00+23:00", "{", [], [[]], {}, [{"a": {}}]]
)
CALLS = [read(), miss(), bash("pytest"), call("file_edit_batch", edits=[{"path": "a"}], paths=["b"])]
quick = settings(derandomize=True, max_examples=100, deadline=None)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@st.composite
def damaged(draw, original):
    value = json.loads(json.dumps(original))
    slots = list(places(value))
    for position in draw(st.lists(st.integers(0, len(slots) - 1), min_size=1, max_size=6)):
        holder, key = slots[position]
        holder[key] = draw(ODD)
    return value


def assert_storable(event):
    kept = [event.id, event.session, event.agent, event.model, event.folder, [each.stored() for each in event.calls]]
    assert storable(kept) == kept
    assert 2000 <= event.at.year < 3000


@quick
@given(damaged(batch(*CALLS)))
def test_hook_payloads(payload):
    with suppress(InputError):
        if event := event_of(payload):
            assert_storable(event)


@quick
@given(
    damaged(list(map(json.loads, transcript(["Go", CALLS], usage=USAGE).splitlines())))
    | damaged(ROLLOUT + SCRIPTED[2:])
)
def test_transcripts(lines):
    with suppress(InputError):
        for event in Transcript(io.BytesIO("\n".join(map(json.dumps, lines)).encode()), timezone.now()).events():
            assert_storable(event)
