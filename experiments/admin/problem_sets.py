from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from experiments.admin.shell import Section
from experiments.models import ProblemSet


class ArchivedFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("archived", "Archived")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        in_use, archived = super().choices(changelist)
        yield from ({**in_use, "display": "In use"}, archived)

    def queryset(self, request: HttpRequest, queryset: QuerySet[ProblemSet]) -> QuerySet[ProblemSet]:
        return queryset.filter(archived=self.value() == "archived")


class ProblemSetAdmin(Section):
    fields = ["name", "kind"]
    list_display = ["name", "kind", "problems_in_use", "created_at", "manage"]
    list_filter = [ArchivedFilter]
    list_display_links = None
    search_fields = ["name"]
    ordering = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: ProblemSet | None = None) -> bool:
        return False  # A set has a page of its own for that.

    def get_queryset(self, request: HttpRequest) -> QuerySet[ProblemSet]:
        return ProblemSet.objects.annotate(size=Count("problems", filter=Q(problems__retired=False))).order_by("name")

    def problems_in_use(self, problem_set: ProblemSet) -> str:
        url = f"{reverse('admin:experiments_problem_changelist')}?problem_set__id__exact={problem_set.pk}"
        return format_html('<a href="{}">{}</a>', url, f"{vars(problem_set)['size']:,}")

    def manage(self, problem_set: ProblemSet) -> str:
        return format_html('<a href="{}">Rename, archive or delete</a>', reverse("manage-set", args=[problem_set.pk]))
