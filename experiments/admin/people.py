from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from experiments.access.models import INVITATION_LIFETIME, SignInLink, Token
from experiments.access.roles import ROLES, role_of, set_role
from experiments.access.tokens import revoke
from experiments.access.users import disable
from experiments.admin.shell import Section
from experiments.models.seen import state_of


@state_of.register
def _state_of_user(user: User) -> dict[str, Any]:
    return {
        f"The user is now {'active' if user.is_active else 'disabled'}.": user.is_active,
        "Their role has changed.": role_of(user),
        "Their name or address has changed.": [user.username, user.email],
    }


class UserForm(forms.ModelForm):  # type: ignore[type-arg]
    role = forms.ChoiceField(
        choices=[(role, role) for role in ROLES],
        help_text="Viewers read. Reviewers also comment, decide and propose. Admins do everything.",
    )

    class Meta:
        model = User
        fields = ["username", "email", "is_active"]
        help_texts = {"is_active": "Turning this off ends their sessions, tokens, links and password."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["role"] = role_of(self.instance)


class UserAdmin(Section):
    form = UserForm
    list_display = ["username", "role", "email", "is_active", "last_login"]
    list_filter = ["is_active"]
    search_fields = ["username", "email"]
    ordering = ["username"]
    actions = ["make_links"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_fields(self, request: HttpRequest, obj: User | None = None) -> list[Any]:
        # Admins can't lock themselves out, so one is always left.
        return ["username", "email"] if obj == request.user else ["username", "email", "role", "is_active"]

    def get_form(self, request: HttpRequest, obj: User | None = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj == request.user:
            del form.base_fields["role"]
        return form

    def role(self, user: User) -> str | None:
        return role_of(user)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if not change:
            obj.set_unusable_password()
        obj.save()
        if not obj.is_active:
            disable(obj)
        if "role" in form.cleaned_data:
            set_role(obj, form.cleaned_data["role"])
        if not change:
            self.make_links(request, User.objects.filter(pk=obj.pk))

    @admin.action(description="Make sign-in links")
    def make_links(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users.filter(is_active=True):
            link = SignInLink.issue(user, INVITATION_LIFETIME)
            self.message_user(request, f"Send {user} this link. It works once, within three days: {link}")


class TokenAdmin(Section):
    list_display = ["name", "user", "scope", "hint", "created_at", "revoked_at"]
    list_display_links = None
    list_select_related = ["user"]
    list_filter = ["scope"]
    search_fields = ["name", "user__username", "hint"]
    actions = ["revoke_tokens"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.action(description="Revoke")
    def revoke_tokens(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        self.message_user(request, f"Revoked {revoke(tokens)}.")
