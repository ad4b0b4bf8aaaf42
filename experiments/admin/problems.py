from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from experiments.access.guard import acted
from experiments.access.refusals import refuse
from experiments.admin.problem_forms import FORMS, ImportForm, ProblemForm
from experiments.admin.shell import Section
from experiments.digest import digest
from experiments.errors import InputError
from experiments.models import Problem, ProblemRevision, ProblemSet
from experiments.services import problem_editing
from experiments.services.cases import KnownAnswers
from experiments.services.importing import LISTED, import_file
from experiments.services.problems import set_retired
from experiments.views.common import errors_on

LIST = "admin:experiments_problem_changelist"
LISTED_CATEGORIES = 100


class CategoryFilter(admin.SimpleListFilter):
    """Django's own would list the blank category as an empty link, and every category however many there are."""

    title = parameter_name = "category"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        names = ProblemRevision.objects.filter(removed_in=None).exclude(category="").values_list("category", flat=True)
        return [(name, name) for name in names.order_by("category").distinct()[:LISTED_CATEGORIES]]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Problem]) -> QuerySet[Problem]:
        return queryset.filter(revision__category=self.value()) if self.value() else queryset


class SetFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return list(ProblemSet.objects.filter(archived=False).order_by("name").values_list("pk", "name"))

    def has_output(self) -> bool:
        return True  # Or Django would drop the filter, and a link to an archived set would list every problem.


class ProblemAdmin(Section):
    """Django's list, with forms of our own: its forms would hold the write lock while the sandbox runs."""

    change_list_template = "admin/problem_list.html"
    list_display = ["name", "problem_set", "category", "split", "revision_number", "marks"]
    list_select_related = ["problem_set", "revision"]
    list_filter = [("problem_set", SetFilter), "revision__split", "retired", "critical", CategoryFilter]
    search_fields = ["name", "revision__category", "revision__data"]
    ordering = ["pk"]
    list_per_page = 50
    actions = ["retire", "restore"]

    def get_urls(self) -> list[URLPattern]:
        importing = path("import/", self.admin_site.admin_view(self.import_view), name="experiments_problem_import")
        return [importing, *super().get_urls()]

    @admin.display(ordering="revision__category")
    def category(self, problem: Problem) -> str | None:
        return problem.revision.category if problem.revision else None

    @admin.display(ordering="revision__split")
    def split(self, problem: Problem) -> str | None:
        return problem.revision.split if problem.revision else None

    @admin.display(ordering="revision__number", description="Revision")
    def revision_number(self, problem: Problem) -> int | None:
        return problem.revision.number if problem.revision else None

    def marks(self, problem: Problem) -> str:
        return ", ".join(mark for mark in ("critical", "retired") if getattr(problem, mark))

    @admin.action(description="Retire: leave out of new runs")
    def retire(self, request: HttpRequest, problems: QuerySet[Problem]) -> None:
        self._set_retired(request, problems, True, "Retired. Their traces are kept.")

    @admin.action(description="Restore")
    def restore(self, request: HttpRequest, problems: QuerySet[Problem]) -> None:
        self._set_retired(request, problems, False, "Restored.")

    def _set_retired(self, request: HttpRequest, problems: QuerySet[Problem], retired: bool, done: str) -> None:
        try:
            set_retired(problems, retired)
        except InputError as error:
            refuse(request, str(error))
        else:
            self.message_user(request, done)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        sets = ProblemSet.objects.filter(archived=False).order_by("name")
        if problem_set := sets.filter(name=request.GET.get("set", "")).first():
            return self._edit(request, problem_set, None)
        return self.page(request, "choose_set", title="Add a problem", sets=sets)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        problem = self.get_object(request, object_id)
        if problem is None:
            raise Http404
        return self._edit(request, problem.problem_set, problem)

    def _edit(self, request: HttpRequest, problem_set: ProblemSet, problem: Problem | None) -> HttpResponse:
        form = FORMS[problem_set.kind](request.POST if request.method == "POST" else None, problem_set, problem)
        if form.is_valid() and self._save(request, form):
            return redirect(LIST)
        return self.page(
            request,
            "problem_form",
            title=f"Edit {problem}" if problem else f"Add a problem to {problem_set}",
            form=form,
            revisions=_history(problem) if problem else [],
        )

    def _save(self, request: HttpRequest, form: ProblemForm) -> bool:
        try:
            saved = problem_editing.check_and_save(form.problem_set, form.spec())
        except InputError as error:
            for line in str(error).splitlines():
                form.add_error(None, line)
            return False
        self.message_user(request, f"Saved {saved.revision}.")
        messages.warning(request, KnownAnswers(form.problem_set).doubt(saved))
        return True

    def import_view(self, request: HttpRequest) -> HttpResponse:
        """Any press gives a preview, but for Import on the preview of just this file with just these choices."""
        form, context = ImportForm(request.POST, request.FILES), {}
        if form.is_valid() and form.held:
            given = form.cleaned_data
            problem_set = ProblemSet.objects.filter(name=given["set_name"]).first()
            previewed = digest([form.held.key, given, problem_set is None])
            dry_run = request.POST.get("apply") != previewed
            with errors_on(form):
                file = form.held.read(given["keep_examples"], form.columns())
                report = import_file(given["set_name"], file, replace_rows=given["replace_rows"], dry_run=dry_run)
                context = {"report": report, "previewed": previewed, "problem_set": problem_set}
                if not dry_run:
                    acted(request)
                    form.held.discard()
                    form, context = ImportForm(None, {}), {"report": report}
        return self.page(request, "problem_import", title="Import problems", form=form, listed=LISTED, **context)


def _history(problem: Problem) -> list[tuple[ProblemRevision, list[tuple[str, Any]]]]:
    def readable(value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    return [
        (revision, [(key, readable(value)) for key, value in revision.data.items() if value != []])
        for revision in problem.revisions.order_by("-number")[:20]
    ]
