"""Three roles, each a Django group, each including the ones before it."""

import getpass
from typing import Any, Literal

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import AnonymousUser, Group, User
from django.db import transaction
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

Role = Literal["viewer", "reviewer", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "reviewer", "admin")


def includes(held: str | None, needed: Role) -> bool:
    return held in ROLES[ROLES.index(needed) :]


def role_of(user: User | AnonymousUser) -> Role | None:
    return given_role(user) if user.is_active else None


def given_role(user: User | AnonymousUser) -> Role | None:
    """A disabled person keeps theirs, for when they come back."""
    if user.is_superuser:
        return "admin"
    if "_role" not in vars(user):  # Asked several times a request.
        names = {group.name for group in user.groups.all()}
        vars(user)["_role"] = next((role for role in reversed(ROLES) if role in names), None)
    role: Role | None = vars(user)["_role"]
    return role


def has_role(user: User | AnonymousUser, role: Role) -> bool:
    return includes(role_of(user), role)


@transaction.atomic
def set_role(user: User, role: Role) -> None:
    user.groups.set([Group.objects.get_or_create(name=role)[0]])
    if user.is_superuser and role != "admin":
        user.is_superuser = False
        user.save(update_fields=["is_superuser"])
    vars(user).pop("_role", None)


def local_owner() -> User:
    """The admin that commands act as: whoever can run them can open the database anyway."""
    owners = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
    if owner := owners.first():
        return owner
    # An existing account is never promoted or woken: somebody may have shut it on purpose.
    name, number = _account_name(), 1
    while True:
        owner, _ = User.objects.get_or_create(
            username=name if number == 1 else f"{name}-{number}",
            defaults={"is_superuser": True, "password": make_password(None)},
        )
        if owner.is_superuser and owner.is_active:
            return owner
        number += 1


def _account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "owner"


def template_context(request: HttpRequest) -> dict[str, Any]:
    return {
        "role": SimpleLazyObject(lambda: role_of(request.user) or ""),
        "can_review": lambda: has_role(request.user, "reviewer"),
        "can_admin": lambda: has_role(request.user, "admin"),
    }
