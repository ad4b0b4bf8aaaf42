from dataclasses import replace

from experiments.models import StoredReply
from experiments.providers.base import Message, Reply, Request, ToolCall
from experiments.services.limits import Limits
from experiments.services.start import start_run
from tests.experiments.providers.test_translation import EVERYTHING
from tests.quiz import make_quiz

CALLS = (ToolCall("refund", {"order": 7}, "a"), ToolCall("refund", '{"order": ', "b"))
REPLY = Reply("One moment.", "m", 10, 5, 0.5, "length", "It is <b>paid</b>.", CALLS, 0.25, 0.125, 1.5)


def stored(request):
    trial = start_run(make_quiz(size=1), 1, Limits()).trials.get()
    StoredReply.of(request, REPLY, position="answer", trial_id=trial.pk).save()
    return StoredReply.objects.get()


def test_a_reply_comes_back_whole_for_the_same_request_alone(db):
    row = stored(EVERYTHING)
    assert row.as_reply() == REPLY
    assert row.answers(EVERYTHING) and row.answers(replace(EVERYTHING, room=32_000))
    earlier_turn_differs = (EVERYTHING.messages[0], Message("user", "Hello"), *EVERYTHING.messages[2:])
    for change in ({"tools": ()}, {"options": {}}, {"max_tokens": 21}, {"messages": earlier_turn_differs}):
        assert not row.answers(replace(EVERYTHING, **change))


def test_a_plain_request_is_stored_once(db):
    row = stored(Request.of("answerer", "Be brief.", "Hello"))
    assert (row.system, row.user, row.request) == ("Be brief.", "Hello", None)


def test_the_page_shows_all_of_a_call(db, viewer_client):
    page = viewer_client.get(f"/trials/{stored(EVERYTHING).trial_id}/calls/").text
    for part in (
        "Refund this.",
        "[image: data:",
        "look_up(",
        "unpaid",
        "Pay back.",
        "top_p",
        "&lt;b&gt;paid",
        "Cut off",
    ):
        assert part in page
