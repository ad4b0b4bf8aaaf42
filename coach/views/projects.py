from django.contrib import messages
from django.db import transaction
from django.db.models import Count, Max
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from coach.costs import costs_of
from coach.events import FAMILIES, family_of
from coach.models import Principle, Project, Session
from coach.ratchet.approval import mark_stale
from coach.toolbox import project_tools
from coach.views.project_forms import PrincipleForm, RulesForm, ToolsForm
from experiments.access.decorators import authorize, requires
from experiments.views.common import paged

FORMS: dict[str, type[RulesForm | PrincipleForm | ToolsForm]] = {
    "rules": RulesForm,
    "principle": PrincipleForm,
    "tools": ToolsForm,
}
LISTED_RECOMMENDATIONS = 20


@requires("viewer")
def project_list(request: HttpRequest) -> HttpResponse:
    page = paged(request, Project.objects.only("folder", "kind", "long_name").order_by("kind", "folder"))
    sessions = Session.objects.filter(project__in=[project.pk for project in page], agent="")
    activity = {
        row["project"]: row
        for row in sessions.values("project").annotate(count=Count("origin", distinct=True), last=Max("last_at"))
    }
    rows = [(project, activity.get(project.pk)) for project in page]
    return render(request, "coach/projects.html", {"page": page, "rows": rows})


@requires("viewer")
def project_page(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    latest_model = project.sessions.order_by("-started_at").values_list("model", flat=True).first()
    family = _checked(request.GET.get("family") or family_of(latest_model or "sonnet"))
    forms = {name: form(None, project, family) for name, form in FORMS.items()}
    if request.method == "POST":
        authorize(request, "admin")
        name = request.POST.get("form", "")
        if name not in FORMS or not project.is_real:
            raise Http404
        with transaction.atomic():
            project = Project.objects.locked(pk)
            form = forms[name] = FORMS[name](request.POST, project, family)
            if form.is_valid():
                form.save()
                mark_stale(project)
                messages.success(request, f"Saved the {name}.")
                return redirect(f"{project.get_absolute_url()}?family={family}")
    clients = ["claude-code", *project.seen_tools]
    recommendations = project.recommendations.filter(family=family).select_related("item").order_by("-id")
    context = {
        "project": project,
        "costs": costs_of([project]),
        "family": family,
        "families": FAMILIES,
        "forms": forms,
        "principle": Principle.of(project, family),
        "tools": sorted({name for client in clients for name in project_tools(project, client, timezone.now())}),
        "recommendations": recommendations[:LISTED_RECOMMENDATIONS],
    }
    return render(request, "coach/project.html", context)


@requires("viewer")
def export_principle(request: HttpRequest, pk: int, family: str) -> HttpResponse:
    principle = Principle.of(get_object_or_404(Project, pk=pk), _checked(family))
    return HttpResponse(f"{principle.text}\n", content_type="text/plain; charset=utf-8")


def _checked(family: str) -> str:
    if family not in FAMILIES:
        raise Http404
    return family
