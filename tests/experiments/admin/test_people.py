import re

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User

from experiments.access.models import SignInLink, Token
from experiments.access.roles import local_owner, role_of, set_role
from experiments.access.tokens import create_token, find_token
from kibitzer_site.commands.people import login_command, user_command
from tests.experiments.views.reading import guard_of

USERS = "/admin/auth/user/"


def test_a_new_user_gets_a_role_and_a_link(admin_client, client):
    form = {"username": "ada", "role": "reviewer", "is_active": "on"}
    page = admin_client.post(f"{USERS}add/", form, follow=True).text
    client.get(re.search(r"http\S+/sign-in/[\w-]+", page)[0])
    assert client.get("/tokens/").context["role"] == "reviewer"
    assert not User.objects.get(username="ada").has_usable_password()


def test_admins_change_the_role_of_others_but_not_their_own(admin_client, admin_user, reviewer):
    for user in (reviewer, admin_user):
        admin_client.post(f"{USERS}{user.pk}/change/", {"username": user.username, "role": "viewer", "is_active": "on"})
    assert {user.username: role_of(user) for user in User.objects.all()} == {"reviewer": "viewer", "admin": "admin"}


def test_an_admin_revokes_any_token(admin_client, viewer):
    secret = create_token(viewer, "ci", "viewer")
    form = {"action": "revoke_tokens", "_selected_action": Token.objects.get().pk}
    assert "Revoked 1" in admin_client.post("/admin/access/token/", form, follow=True).text
    assert find_token(secret) is None


def test_a_problem_set_is_added_and_listed(admin_client):
    page = admin_client.post("/admin/experiments/problemset/add/", {"name": "mine", "kind": "cases"}, follow=True)
    assert [(row.name, row.size) for row in page.context["cl"].result_list] == [("mine", 0)]


@pytest.mark.parametrize("by_command", [False, True])
def test_making_someone_active_again_revives_no_session_token_or_link(admin_client, client, viewer, by_command):
    client.force_login(viewer)
    secret, link = create_token(viewer, "ci", "viewer"), SignInLink.issue(viewer)
    page, form = f"{USERS}{viewer.pk}/change/", {"username": viewer.username, "role": "viewer"}
    if by_command:
        CliRunner().invoke(user_command, ["disable", viewer.username])
    else:
        admin_client.post(page, form)
    admin_client.post(page, form | {"is_active": "on"})
    assert (client.get("/tokens/").status_code, find_token(secret), client.get(link).status_code) == (302, None, 403)
    client.get(SignInLink.issue(viewer))
    assert client.get("/tokens/").status_code == 200


def test_the_command_gives_a_person_their_role_back_with_a_link(client, reviewer):
    CliRunner().invoke(user_command, ["disable", "reviewer"])
    client.get(CliRunner().invoke(user_command, ["enable", "reviewer"]).stdout.strip())
    assert client.get("/tokens/").context["role"] == "reviewer"


def test_the_command_withdraws_links(client, viewer):
    link = SignInLink.issue(viewer)
    assert CliRunner().invoke(login_command, ["viewer", "--withdraw"]).stdout == "Withdrew 1.\n"
    assert client.get(link).status_code == 403


def test_the_command_names_the_hooks_before_it_disables_their_owner(db):
    owner = local_owner()
    secret = create_token(owner, "Coach in /srv/shop", "coach")
    refused = CliRunner().invoke(user_command, ["disable", owner.username])
    assert "/srv/shop" in str(refused.exception) and find_token(secret)
    done = CliRunner().invoke(user_command, ["disable", owner.username, "--stop-hooks"])
    assert "coach install" in done.stderr and not find_token(secret)


def test_no_link_is_made_for_someone_whose_role_has_changed_since_the_list(admin_client, viewer):
    form = guard_of(admin_client.get(USERS)) | {"action": "make_links", "_selected_action": viewer.pk}
    set_role(viewer, "admin")
    assert "Their role has changed." in admin_client.post(USERS, form, follow=True).text
    assert not SignInLink.objects.exists()
