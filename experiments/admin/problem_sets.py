from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from experiments.admin.shell import Section
from experiments.models import ProblemSet


class ProblemSetAdmin(Section):
    fields = ["name", "kind"]
    list_display = ["name", "kind", "problems_in_use", "created_at"]
    list_display_links = None
    search_fields = ["name"]
    ordering = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: ProblemSet | None = None) -> bool:
        return False  # Commands and files refer to a set by its name.

    def get_queryset(self, request: HttpRequest) -> QuerySet[ProblemSet]:
        return ProblemSet.objects.annotate(size=Count("problems", filter=Q(problems__retired=False))).order_by("name")

    def problems_in_use(self, problem_set: ProblemSet) -> str:
        url = f"{reverse('admin:experiments_problem_changelist')}?problem_set__id__exact={problem_set.pk}"
        return format_html('<a href="{}">{}</a>', url, f"{vars(problem_set)['size']:,}")
