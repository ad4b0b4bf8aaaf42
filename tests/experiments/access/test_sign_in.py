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


def test_using_a_link_ends_the_older_ones_of_that_person_alone(viewer, reviewer):
    other, older, used, newer = map(SignInLink.issue, (reviewer, viewer, viewer, viewer))
    assert [Client().get(link).status_code for link in (used, older, newer, other)] == [302, 403, 302, 302]


def test_someone_elses_link_asks_first_and_stays_unused(admin_client, viewer):
    link = SignInLink.issue(viewer)
    assert "This link is for viewer" in admin_client.get(link).text
    assert admin_client.get("/tokens/").context["role"] == "admin"
    assert "You are signed in as viewer" in admin_client.post(link, follow=True).text


def test_a_strangers_guesses_shut_out_only_the_stranger(make_user):
    make_user("viewer", "ada", PASSWORD)
    known = Client()
    attempt(known, PASSWORD)
    known.post("/sign-out/")
    assert [attempt(Client(), "wrong").status_code for _ in range(6)][-1] == 429
    assert attempt(Client(REMOTE_ADDR="192.0.2.200"), PASSWORD).status_code == 302
    assert attempt(Client(headers={"X-Forwarded-For": "192.0.2.1"}), PASSWORD).status_code == 429
    from_many = [attempt(Client(REMOTE_ADDR=f"192.0.2.{number}"), "wrong").status_code for number in range(30)]
    assert from_many == [200] * 25 + [429] * 5
    assert attempt(known, PASSWORD).status_code == 302


def test_a_browser_is_known_only_for_its_own_account_and_is_throttled_too(make_user, client):
    make_user("viewer", "ada", PASSWORD)
    make_user("viewer", "bob", PASSWORD)
    attempt(client, PASSWORD, "bob")
    for _ in range(5):
        attempt(Client(), "wrong")
    assert attempt(client, PASSWORD).status_code == 429
    assert [attempt(client, "wrong", "bob").status_code for _ in range(6)] == [200] * 5 + [429]


def test_behind_a_proxy_the_address_is_the_last_that_it_forwards(make_user, settings):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    make_user("viewer", "ada", PASSWORD)

    def coming_from(addresses, password):
        return attempt(Client(headers={"X-Forwarded-For": addresses}), password).status_code

    assert [coming_from(f"192.0.2.{number}, 192.0.2.99", "wrong") for number in range(6)][-1] == 429
    assert coming_from("192.0.2.7", PASSWORD) == 302
