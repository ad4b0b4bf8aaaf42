import pytest

from experiments.models import Decision, ReviewItem
from experiments.services.review import kinds
from tests.experiments.views.reading import text_of


class Harmless:
    def lock(self, item):
        pass

    def apply(self, item, decision):
        pass


@pytest.fixture
def add_item(db, monkeypatch):
    monkeypatch.setitem(kinds, "note", Harmless())

    def add(title, **fields):
        return ReviewItem.objects.create(kind="note", title=title, url=f"/{title}/", **{"subject": "a", **fields})

    return add


def titles(client, address):
    return [item.title for item in client.get(address).context["page"]]


def test_the_queue_puts_the_likeliest_gain_first_and_filters(viewer_client, add_item):
    add_item("poor", verdict="worse", priority=50)
    add_item("good", verdict="better", priority=10, subject="b", simulated=True)
    add_item("old", state="stale", note="Its parent is gone.")
    assert titles(viewer_client, "/") == ["good", "poor"]
    assert titles(viewer_client, "/?subject=a") == titles(viewer_client, "/?verdict=worse") == ["poor"]
    assert "Its parent is gone." in text_of(viewer_client.get("/?show=stale"))
    assert text_of(viewer_client.get("/")).count("Simulated") == 1


def test_no_worse_has_a_filter_of_its_own(viewer_client, add_item):
    add_item("cheaper", verdict="no-gain", passed=True)
    add_item("dud", verdict="no-gain")
    assert '<option value="no-worse">' in viewer_client.get("/").text
    assert titles(viewer_client, "/?verdict=no-worse") == ["cheaper"]
    assert titles(viewer_client, "/?verdict=no-gain") == ["dud"]


def test_a_filter_that_matches_nothing_shows_nothing(viewer_client, add_item):
    add_item("one")
    assert "Nothing matches these filters" in text_of(viewer_client.get("/?subject=other"))


def test_an_empty_site_says_what_to_do(admin_client, viewer_client):
    assert "Create an experiment" in text_of(admin_client.get("/"))
    assert "Ask an admin" in text_of(viewer_client.get("/"))


def test_a_decision_leads_to_the_next_item_and_then_the_queue(reviewer_client, add_item):
    first, second = add_item("first"), add_item("second")
    assert reviewer_client.post(f"/review/{first.pk}/", {"action": "approve"}).url == "/second/"
    assert reviewer_client.post(f"/review/{second.pk}/", {"action": "reject", "reason": "No."}).url == "/"
    assert list(Decision.objects.order_by("id").values_list("approved", "reason")) == [(True, ""), (False, "No.")]


def test_the_later_of_two_reviewers_is_told_and_keeps_their_words(reviewer_client, admin_client, add_item):
    item = add_item("one")
    admin_client.post(f"/review/{item.pk}/", {"action": "reject"})
    assert reviewer_client.post(f"/review/{item.pk}/", {"action": "approve", "reason": "Mine."}).url == "/one/"
    page = text_of(reviewer_client.get("/"))
    assert "already been rejected" in page
    assert "Mine." in page


def test_nothing_is_decided_without_a_button_or_the_role(reviewer_client, viewer_client, add_item):
    item = add_item("one")
    reviewer_client.post(f"/review/{item.pk}/", {"reason": "Hm."})
    assert viewer_client.post(f"/review/{item.pk}/", {"action": "approve"}).status_code == 403
    assert not Decision.objects.exists()


def test_the_next_item_is_from_the_list_that_was_open(reviewer_client, add_item):
    def reject(item):
        return reviewer_client.post(f"/review/{item.pk}/", {"action": "reject"}).url

    subjects = {"a": "one", "b": "two", "c": "one", "d": "two", "e": "one"}
    a, b, c, _, e = (add_item(name, subject=subject) for name, subject in subjects.items())
    reviewer_client.get("/?subject=one")
    assert [reject(a), reject(c), reject(e)] == ["/c/", "/e/", "/?subject=one"]
    assert reject(b) == "/d/"
