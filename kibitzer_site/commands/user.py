from typing import TYPE_CHECKING

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report

if TYPE_CHECKING:
    from experiments.access.roles import Role

ROLE = click.Choice(["viewer", "reviewer", "admin"])


@click.group("user")
def command() -> None:
    """Add people, and say what they may do."""


@command.command()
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


@command.command("role")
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


@command.command()
@click.argument("name")
@json_option
def disable(name: str, as_json: bool) -> None:
    """End a person's sessions, tokens, links and password. Their decisions stay on record."""
    bootstrap.setup()
    from experiments.access import users

    users.disable(users.find_user(name))
    report({"user": name, "role": None}, f"{name} can no longer sign in.", as_json)


@command.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List everyone, with their role."""
    bootstrap.setup()
    from django.contrib.auth.models import User

    from experiments.access.roles import role_of

    roles = {user.username: role_of(user) for user in User.objects.prefetch_related("groups").order_by("username")}
    text = "\n".join(f"{role or 'no access':10}{name}" for name, role in roles.items())
    report({"users": [{"user": name, "role": role} for name, role in roles.items()]}, text, as_json)
