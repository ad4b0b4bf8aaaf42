"""Who may use the site."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report, say

if TYPE_CHECKING:
    from experiments.access.roles import Role

ROLE = click.Choice(["viewer", "reviewer", "admin"])


@click.group("user")
def user_command() -> None:
    """Add people, and say what they may do."""


@user_command.command()
@click.argument("name")
@click.option(
    "--role",
    type=ROLE,
    default="viewer",
    show_default=True,
    help="A viewer reads, a reviewer also decides, and an admin also starts work.",
)
@json_option
def add(name: str, role: "Role", as_json: bool) -> None:
    """Add a person and print their sign-in link, good for three days."""
    bootstrap.setup()
    from experiments.access.models import INVITATION_LIFETIME, SignInLink
    from experiments.access.users import add_user

    link = SignInLink.issue(add_user(name, role), INVITATION_LIFETIME)
    report({"user": name, "role": role, "url": link}, link, as_json)


@user_command.command("role")
@click.argument("name")
@click.argument("role", type=ROLE)
@json_option
def change_role(name: str, role: "Role", as_json: bool) -> None:
    """Give a person another role."""
    bootstrap.setup()
    from experiments.access.roles import set_role
    from experiments.access.users import find_user

    set_role(find_user(name), role)
    report({"user": name, "role": role}, f"{name} now has the {role} role.", as_json)


@user_command.command()
@click.argument("name")
@click.option("--stop-hooks", is_flag=True, help="Disable the owner even though the coach's hooks use their tokens.")
@json_option
def disable(name: str, stop_hooks: bool, as_json: bool) -> None:
    """End a person's sessions, tokens, links and password. Their decisions stay on record."""
    bootstrap.setup()
    from experiments.access import users

    user = users.find_user(name)
    try:
        users.check_hooks(user, stop_hooks)
    except InputError as error:
        raise InputError(f"{error} Nothing was done: add --stop-hooks to go ahead.") from None
    if warning := users.hook_warning(user):
        say(warning, err=True)
    users.disable(user)
    report({"user": name, "role": None}, f"{name} can no longer sign in.", as_json)


@user_command.command()
@click.argument("name")
@json_option
def enable(name: str, as_json: bool) -> None:
    """Give a disabled person their role back, and print their sign-in link."""
    bootstrap.setup()
    from experiments.access import users
    from experiments.access.models import INVITATION_LIFETIME, SignInLink
    from experiments.access.roles import role_of

    user = users.find_user(name, is_active=False)
    users.enable(user)
    link = SignInLink.issue(user, INVITATION_LIFETIME)
    report({"user": name, "role": role_of(user), "url": link}, link, as_json)


@user_command.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List everyone, with their role."""
    bootstrap.setup()
    from django.contrib.auth.models import User

    from experiments.access.roles import role_of

    roles = {user.username: role_of(user) for user in User.objects.prefetch_related("groups").order_by("username")}
    text = "\n".join(f"{role or 'no access':10}{name}" for name, role in roles.items())
    report({"users": [{"user": name, "role": role} for name, role in roles.items()]}, text, as_json)


@click.command("login")
@click.argument("username", required=False)
@click.option("--withdraw", is_flag=True, help="End that person's unused links, and make none.")
@json_option
def login_command(username: str | None, withdraw: bool, as_json: bool) -> None:
    """Print a sign-in link, for you or for USERNAME.

    It works once, within 15 minutes.
    """
    bootstrap.setup()
    from experiments.access.models import SignInLink
    from experiments.access.users import find_user, withdraw_links

    user = find_user(username)
    if withdraw:
        count = withdraw_links(user)
        report({"withdrawn": count}, f"Withdrew {count}.", as_json)
        return
    link = SignInLink.issue(user)
    report({"url": link}, link, as_json)


@click.command("token")
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["viewer", "reviewer", "admin", "coach"]),
    help="What the token may do. `coach` can only report an agent's events.  [default: all that its user may do]",
)
@click.option("--user", "username", help="The user that the token acts as.  [default: the site's owner]")
@click.option(
    "--project", metavar="FOLDER", help="Tie a coach token to the project in this folder, where its sessions count."
)
@click.option("--revoke", is_flag=True, help="Revoke that user's tokens called NAME, and make none.")
@json_option
def token_command(
    name: str, scope: str | None, username: str | None, project: str | None, revoke: bool, as_json: bool
) -> None:
    """Print a new API token.

    NAME is a label of your choice, by which you can revoke it. The token is shown only this once.
    """
    bootstrap.setup()
    from experiments.access import tokens
    from experiments.access.models import hashed
    from experiments.access.roles import role_of
    from experiments.access.users import find_user

    user = find_user(username)
    if revoke:
        count = tokens.revoke_named(user, name)
        report({"revoked": count}, f"Revoked {count}.", as_json)
        return
    scope = scope or role_of(user) or "viewer"
    if project and scope != "coach":
        raise click.UsageError("--project goes with --scope coach.")
    secret = tokens.create_token(user, name, scope)
    if project:
        from coach.coaching import project_at
        from coach.models import TokenTie
        from coach.readers.loose import file_path

        folder = file_path(project, str(Path.cwd()))  # It may be on another machine.
        TokenTie.objects.create(token=user.tokens.get(digest=hashed(secret)), project=project_at(folder), trusted=True)
    report({"token": secret, "scope": scope, "user": user.username}, secret, as_json)
