import pytest
from django.test import Client

from experiments.access.models import Token
from experiments.access.roles import local_owner, role_of, set_role
from experiments.access.tokens import create_token, reporter_id, revoke
from experiments.errors import InputError


def status(secret, path="/api/experiments", method="GET"):
    return Client().generic(method, path, headers={"Authorization": f"Bearer {secret}"}).status_code


def test_only_a_hash_is_stored(viewer):
    secret = create_token(viewer, "ci", "viewer")
    assert secret[8:] not in str(Token.objects.values().get())
    assert status(secret) == 200
    assert status(Token.objects.get().digest) == 401


def test_a_revoked_token_or_disabled_user_is_refused(reviewer):
    first, second = (create_token(reviewer, name, "reviewer") for name in "ab")
    revoke(Token.objects.filter(name="a"))
    assert (status(first), reporter_id(first)) == (401, None)
    assert (status(second), reporter_id(second)) == (200, reviewer.pk)
    reviewer.is_active = False
    reviewer.save()
    assert (status(second), reporter_id(second)) == (401, None)


def test_a_token_is_no_stronger_than_its_user_is_now(admin_user):
    secret = create_token(admin_user, "ci", "admin")
    assert status(secret, method="POST") == 422
    set_role(admin_user, "reviewer")
    assert status(secret, method="POST") == 403


def test_a_bad_token_does_not_fall_back_on_the_session(admin_client):
    assert admin_client.get("/api/experiments", headers={"Authorization": "Bearer nonsense"}).status_code == 401


def test_a_read_only_token_reports_no_events(admin_user):
    assert reporter_id(create_token(admin_user, "reader", "viewer")) is None
    assert reporter_id(create_token(admin_user, "hooks", "coach")) == admin_user.pk


@pytest.mark.parametrize(("name", "scope"), [("ci", "admin"), ("ci", "root"), (" ", "viewer"), ("a\0", "viewer")])
def test_bad_requests_make_no_token(reviewer, name, scope):
    with pytest.raises(InputError):
        create_token(reviewer, name, scope)
    assert not Token.objects.exists()


def test_the_page_shows_a_secret_once_and_revokes_it(viewer_client):
    secret = viewer_client.post("/tokens/", {"name": "<b>ci</b>", "scope": "viewer"}).context["secret"]
    page = viewer_client.get("/tokens/").text
    assert secret not in page and "&lt;b&gt;ci" in page
    viewer_client.post(f"/tokens/{Token.objects.get().pk}/revoke/")
    assert status(secret) == 401


def test_nobody_revokes_the_token_of_another(viewer_client, admin_user):
    secret = create_token(admin_user, "ci", "admin")
    assert viewer_client.post(f"/tokens/{Token.objects.get().pk}/revoke/").status_code == 404
    assert status(secret) == 200


def test_a_token_makes_no_token_and_sets_no_password(token_client):
    client = token_client("viewer")
    assert client.post("/tokens/", {"name": "more", "scope": "admin"}).status_code == 403
    assert client.post("/password/").status_code == 403
    assert Token.objects.count() == 1


def test_the_local_owner_is_one_admin_with_no_password(db):
    owner = local_owner()
    assert (role_of(owner), owner.has_usable_password(), local_owner()) == ("admin", False, owner)


def test_a_disabled_owner_stays_disabled(db):
    first = local_owner()
    secret = create_token(first, "ci", "admin")
    first.is_active = False
    first.save()
    assert local_owner() != first
    assert status(secret) == 401
