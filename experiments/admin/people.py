from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.html import escape

from experiments.access.models import INVITATION_LIFETIME, SignInLink, Token
from experiments.access.roles import ROLES, given_role, set_role
from experiments.access.tokens import revoke
from experiments.access.users import check_hooks, disable, hook_warning, withdraw_links
from experiments.admin.shell import Section
from experiments.errors import InputError
from experiments.models.seen import check_seen, state_of


@state_of.register
def _state_of_user(user: User) -> dict[str, Any]:
    return {
        f"The user is now {'active' if user.is_active else 'disabled'}.": user.is_active,
        "Their role has changed.": given_role(user),
        "Their name or address has changed.": [user.username, user.email],
    }


@state_of.register
def _state_of_token(token: Token) -> dict[str, Any]:
    return {"The token has been revoked.": bool(token.revoked_at)}


class UserForm(forms.ModelForm):  # type: ignore[type-arg]
    role = forms.ChoiceField(
        choices=[(role, role) for role in ROLES],
        help_text="Viewers read. Reviewers also comment, decide and propose. Admins do everything.",
    )
    stop_hooks = forms.BooleanField(label="Stop the owner's hooks", required=False)

    class Meta:
        model = User
        fields = ["username", "email", "is_active"]
        help_texts = {"is_active": "Turning this off ends their sessions, tokens, links and password."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["role"] = given_role(self.instance)
            if "is_active" in self.fields:
                self.fields["is_active"].help_text += f" {escape(hook_warning(self.instance))}"

    def clean(self) -> None:
        super().clean()
        try:
            if self.instance.pk and not self.cleaned_data.get("is_active", True):
                check_hooks(self.instance, self.cleaned_data.get("stop_hooks", False))
        except InputError as error:
            self.add_error("stop_hooks", f"{error} Tick this box to go ahead.")


class UserAdmin(Section):
    form = UserForm
    list_display = ["username", "role", "email", "is_active", "last_login", "unused_link"]
    list_filter = ["is_active"]
    search_fields = ["username", "email"]
    ordering = ["username"]
    actions = ["make_links", "withdraw"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        links = SignInLink.usable().filter(user=OuterRef("pk"))
        return User.objects.prefetch_related("groups").annotate(has_link=Exists(links)).order_by("username")

    def get_fields(self, request: HttpRequest, obj: User | None = None) -> list[Any]:
        # Admins can't lock themselves out, so one is always left.
        if obj == request.user:
            return ["username", "email"]
        is_hook_owner = obj and obj.is_superuser and hook_warning(obj)
        return ["username", "email", "role", "is_active", *(["stop_hooks"] if is_hook_owner else [])]

    def get_form(self, request: HttpRequest, obj: User | None = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj == request.user:
            del form.base_fields["role"]
        return form

    def role(self, user: User) -> str | None:
        return given_role(user)

    def unused_link(self, user: User) -> str:
        return "yes" if vars(user)["has_link"] else ""

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if change:
            User.objects.select_for_update(no_key=True).get(pk=obj.pk)
            check_seen(User)
        else:
            obj.set_unusable_password()
        obj.save()
        if not obj.is_active:
            if warning := hook_warning(obj):
                self.message_user(request, warning, "warning")
            disable(obj)
        if "role" in form.cleaned_data:
            set_role(obj, form.cleaned_data["role"])
        if not change or "is_active" in form.changed_data:
            self.make_links(request, User.objects.filter(pk=obj.pk))

    @admin.action(description="Make sign-in links")
    def make_links(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users.filter(is_active=True):
            link = SignInLink.issue(user, INVITATION_LIFETIME)
            self.message_user(request, f"Send {user} this link. It works once, within three days: {link}")

    @admin.action(description="Withdraw unused sign-in links")
    def withdraw(self, request: HttpRequest, users: QuerySet[User]) -> None:
        self.message_user(request, f"Withdrew {sum(map(withdraw_links, users))}.")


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
