from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from experiments.access.models import SignInLink, Token
from experiments.access.roles import Role, local_owner, set_role
from experiments.access.tokens import revoke
from experiments.errors import InputError
from experiments.text import checked_text


def find_user(name: str | None, *, is_active: bool = True) -> User:
    """The user of that name, or the local owner for None."""
    if name is None:
        return local_owner()
    user = User.objects.filter(username=checked_text(name, "The name", 150), is_active=is_active).first()
    if user is None:
        state = "active" if is_active else "disabled"
        raise InputError(f"No {state} user is named {name}. `kibitzer user list` shows who is.")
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


def hook_warning(user: User) -> str:
    """What disabling them would do to the coach, whose hooks fail without a word so as not to disturb an agent."""
    names = user.tokens.filter(scope=Token.Scope.COACH, revoked_at=None).values_list("name", flat=True)
    if not names:
        return ""
    return (
        f"Disabling {user} stops the coach's hooks that use their tokens: {'; '.join(names)}. "
        "To start one again, run `kibitzer coach install` in its project."
    )


def check_hooks(user: User, stop_hooks: bool) -> None:
    """The owner's tokens are in every hook that was installed on this machine, whoever works there."""
    if user.is_superuser and not stop_hooks and (warning := hook_warning(user)):
        raise InputError(warning)


@transaction.atomic
def disable(user: User) -> None:
    """For good: nothing that let them in works again if they are made active later."""
    user.is_active = False
    user.set_unusable_password()  # Sessions are tied to the password, so this ends them too.
    user.save(update_fields=["is_active", "password"])
    revoke(user.tokens.all())
    withdraw_links(user)


def enable(user: User) -> None:
    """They have their role again, and need a new sign-in link."""
    user.is_active = True
    user.save(update_fields=["is_active"])


def withdraw_links(user: User) -> int:
    return SignInLink.objects.filter(user=user, expires_at__gt=timezone.now()).delete()[0]
