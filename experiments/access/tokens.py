import secrets

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from experiments.access.models import Token, hashed
from experiments.access.roles import ROLES, role_of
from experiments.errors import InputError
from experiments.text import checked_text

NAME_LIMIT = 100


def scopes_for(user: User) -> list[str]:
    role = role_of(user)
    return [*ROLES[: ROLES.index(role) + 1], Token.Scope.COACH.value] if role else []


def create_token(user: User, name: str, scope: str) -> str:
    """The secret of a new token. Only its hash is kept."""
    name = name.strip()
    if not (0 < len(name) <= NAME_LIMIT and name.isprintable()):
        raise InputError(f"A token's name is one line of 1 to {NAME_LIMIT} characters.")
    if scope not in scopes_for(user):
        raise InputError(f"{user}'s role doesn't allow a token with the scope {scope}.")
    secret = f"kib_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, name=name, scope=scope, digest=hashed(secret), hint=secret[:8])
    return secret


def revoke(tokens: QuerySet[Token]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def revoke_named(user: User, name: str) -> int:
    count = revoke(user.tokens.filter(name=checked_text(name, "The name", NAME_LIMIT)))
    if not count:
        raise InputError(f"{user} has no token named {name}.")
    return count


def bearer_secret(request: HttpRequest) -> str | None:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def find_token(secret: str) -> Token | None:
    live = Token.objects.filter(revoked_at=None, user__is_active=True)
    return live.select_related("user").filter(digest=hashed(secret)).first()


def reporter_id(secret: str) -> int | None:
    """The user for whom this token may report coach events. Raw SQL, since an agent waits on every call."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT u.id FROM access_token t JOIN auth_user u ON u.id = t.user_id"
            " WHERE t.digest = %s AND t.revoked_at IS NULL AND u.is_active AND t.scope <> 'viewer'"
            " AND (u.is_superuser OR EXISTS (SELECT 1 FROM auth_user_groups g WHERE g.user_id = u.id))",
            [hashed(secret)],
        )
        row = cursor.fetchone()
    return row[0] if row else None
