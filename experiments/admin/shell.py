"""The admin site itself, which takes its sign-in and its permissions from the rest of Kibitzer."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, reverse
from django.utils.text import capfirst

from experiments.access.decorators import in_person, requires
from experiments.access.refusals import LISTED_FIELD
from experiments.access.roles import has_role
from experiments.digest import digest
from experiments.errors import Conflict
from experiments.models.seen import expect, stamp

# Django's own sign-in page would be a way around the throttle.
UNUSED_VIEWS = {"login", "logout", "password_change", "password_change_done", "autocomplete", "view_on_site"}


class Site(admin.AdminSite):
    enable_nav_sidebar = False
    final_catch_all_view = False

    def has_permission(self, request: HttpRequest) -> bool:
        return has_role(request.user, "admin")

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        return requires("admin")(in_person(super().admin_view(view, cacheable)))

    def get_urls(self) -> list[URLResolver | URLPattern]:
        return [url for url in super().get_urls() if getattr(url, "name", None) not in UNUSED_VIEWS]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        sections = [
            (capfirst(meta.verbose_name_plural), reverse(f"admin:{meta.app_label}_{meta.model_name}_changelist"))
            for meta in (model._meta for model in self._registry)
        ]
        return super().each_context(request) | {"sections": sections}

    def index(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return redirect("admin:experiments_problem_changelist")

    app_index = index


class Section(admin.ModelAdmin):  # type: ignore[type-arg]  # Generic only in the stubs.
    """The site has already checked the role. Nothing is deleted here, since traces and decisions refer to it."""

    show_facets = admin.ShowFacets.NEVER
    view_on_site = False

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if not (url.name or "").endswith("_delete")]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        response = super().changelist_view(request, {"title": capfirst(self.opts.verbose_name_plural)})
        if context := getattr(response, "context_data", None):
            listed = context["cl"]
            stamps = map(stamp, listed.result_list) if self.actions else ()
            context[LISTED_FIELD] = " ".join([_membership(listed.queryset), *stamps])
        return response

    def response_action(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        """The chosen rows must be as they were listed, and "all of them" must still mean the same ones."""
        if listed := request.POST.get(LISTED_FIELD, "").split():
            membership, *stamps = listed
            if request.POST.get("select_across") == "1" and membership != _membership(queryset):
                raise Conflict("Nothing was done, because the list has gained or lost rows since you looked.")
            chosen = tuple(f"{self.opts.label_lower}:{pk}:" for pk in request.POST.getlist(ACTION_CHECKBOX_NAME))
            for seen in stamps:
                if seen.startswith(chosen):
                    expect(seen)
        return super().response_action(request, queryset)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := context["original"]:
            row.refresh_from_db()  # A refused form has written into it, and the guard needs what is stored.
        return super().render_change_form(request, context, *args, **kwargs)

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        return render(request, f"admin/{template}.html", self.admin_site.each_context(request) | context)


def _membership(rows: QuerySet[Any]) -> str:
    return digest(list(rows.order_by("pk").values_list("pk", flat=True)))
