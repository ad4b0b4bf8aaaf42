from datetime import timedelta

from django.test import Client
from django.utils import timezone

from experiments.access.models import SignInAttempt, SignInLink

PASSWORD = "a long enough phrase"


def is_signed_in(client):
    return client.get("/tokens/").status_code == 200


def attempt(client, password, name="ada", **extra):
    return client.post("/sign-in/", {"username": name, "password": password, **extra})


def test_a_link_works_once(viewer):
    link, first, second = SignInLink.issue(viewer), Client(), Client()
    assert link.rpartition("/")[2] not in str(SignInLink.objects.values().get())
    assert first.get(link).url == "/"
    assert "no longer works" in second.get(link).text
    assert is_signed_in(first) and not is_signed_in(second)


def test_a_link_expires(viewer, client):
    assert client.get(SignInLink.issue(viewer, timedelta(seconds=-1))).status_code == 403
    assert not is_signed_in(client)


def test_guessing_is_throttled_for_a_while(make_user, client):
    make_user("viewer", "ada", PASSWORD)
    assert [attempt(client, "wrong").status_code for _ in range(6)] == [200] * 5 + [429]
    assert attempt(client, PASSWORD, " ａda").status_code == 429  # Django reads this as the same name.
    assert not is_signed_in(client)
    SignInAttempt.objects.update(made_at=timezone.now() - timedelta(minutes=16))
    attempt(client, PASSWORD)
    assert is_signed_in(client)


def test_the_throttle_does_not_show_which_names_exist(db, client):
    assert [attempt(client, "wrong", "nobody").status_code for _ in range(6)] == [200] * 5 + [429]


def test_a_link_opens_a_throttled_account_and_resets_its_password(make_user, client):
    user = make_user("viewer", "ada", "forgotten long ago")
    for _ in range(6):
        attempt(client, "wrong")
    client.get(SignInLink.issue(user))
    new = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    assert client.post("/password/", new).status_code == 302
    user.refresh_from_db()
    assert user.check_password(PASSWORD)
    assert "old_password" in client.post("/password/", new).context["form"].errors


def test_signing_in_never_leads_to_another_site(make_user, client):
    make_user("viewer", "ada", PASSWORD)
    assert attempt(client, PASSWORD, next="https://elsewhere.example/").url == "/"


def test_signing_out(viewer_client):
    viewer_client.post("/sign-out/")
    assert not is_signed_in(viewer_client)
