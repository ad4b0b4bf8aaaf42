from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from experiments.access.models import SignInLink
from experiments.access.roles import Role, local_owner, set_role
from experiments.access.tokens import revoke
from experiments.errors import InputError
from experiments.text import checked_text


def find_user(name: str | None) -> User:
    """The active user of that name, or the local owner for None."""
    if name is None:
        return local_owner()
    user = User.objects.filter(username=checked_text(name, "The name", 150), is_active=True).first()
    if user is None:
        raise InputError(f"No active user is named {name}. `kibitzer user list` shows who is.")
    return user


@transaction.atomic
def add_user(name: str, role: Role) -> User:
    """They have no password until they follow a sign-in link and choose one."""
    user = User(username=checked_text(name, "The name", 150))
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InputError(f"Can't add {name}: {' '.join(error.messages)}") from error
    user.save()
    set_role(user, role)
    return user


@transaction.atomic
def disable(user: User) -> None:
    """For good: nothing that let them in works again if they are made active later."""
    user.is_active = False
    user.set_unusable_password()  # Sessions are tied to the password, so this ends them too.
    user.save(update_fields=["is_active", "password"])
    revoke(user.tokens.all())
    SignInLink.objects.filter(user=user).delete()
