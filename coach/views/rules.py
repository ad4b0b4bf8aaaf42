from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from coach.events import FAMILIES
from coach.ratchet.evidence import tallies
from coach.rules import RULES
from coach.views.filters import ProjectFilter
from experiments.access.decorators import requires


@requires("viewer")
def rule_table(request: HttpRequest) -> HttpResponse:
    form = ProjectFilter(request)
    project = form.chosen["project"]
    table = tallies(project)
    groups = [
        (rule, [table[name, family] for family in FAMILIES if table[name, family].firings])
        for name, rule in RULES.items()
    ]
    calls = [(family, count) for family in FAMILIES if (count := table[next(iter(RULES)), family].calls)]
    return render(request, "coach/rules.html", {"form": form, "project": project, "groups": groups, "calls": calls})
