"""The admin site itself, which takes its sign-in and its permissions from the rest of Kibitzer."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, reverse
from django.utils.text import capfirst

from experiments.access.decorators import in_person, requires
from experiments.access.roles import has_role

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
        return super().changelist_view(request, {"title": capfirst(self.opts.verbose_name_plural)})

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := context["original"]:
            row.refresh_from_db()  # A refused form has written into it, and the guard needs what is stored.
        return super().render_change_form(request, context, *args, **kwargs)

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        return render(request, f"admin/{template}.html", self.admin_site.each_context(request) | context)
