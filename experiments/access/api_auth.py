"""For ninja's `auth=`. With `viewer`, `reviewer` and `admin`, `request.user` is the caller."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from experiments.access.decorators import authorize
from experiments.access.guard import admit_call
from experiments.access.roles import Role
from experiments.access.tokens import bearer_secret, reporter_id


class RoleAuth(HttpBearer):
    """A token, or a browser's session together with its CSRF token."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.required_role = role

    def __call__(self, request: HttpRequest) -> User | None:
        user = self.authenticate(request, "")
        if user and bearer_secret(request) is None and check_csrf(request):
            raise HttpError(403, "CSRF check failed.")
        if user:
            admit_call(request)
        return user

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return authorize(request, self.required_role)


class CoachAuth(HttpBearer):
    """Any token but a read-only one. `request.auth` is the id of its user."""

    required_role = "coach"

    def __call__(self, request: HttpRequest) -> int | None:
        return self.authenticate(request, bearer_secret(request) or "")

    def authenticate(self, request: HttpRequest, token: str) -> int | None:
        return reporter_id(token)


viewer = RoleAuth("viewer")
reviewer = RoleAuth("reviewer")
admin = RoleAuth("admin")
coach = CoachAuth()
