"""The log of suggestions, its summary by rule, and their filters."""

from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from coach.costs import costs_of
from coach.events import FAMILIES
from coach.models import Project, Suggestion
from coach.ratchet.tallies import tallies
from coach.rules import RULES
from coach.templatetags.coach import family_name
from experiments.access.decorators import requires
from experiments.views.common import paged

ANY = [("", "Any")]
LISTED_PROJECTS = 200


class ProjectFilter(forms.Form):
    project = forms.ModelChoiceField(Project.objects.all(), required=False)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        if not self.is_valid():
            raise Http404
        latest = {
            *Project.objects.only("folder", "long_name").order_by("-id")[:LISTED_PROJECTS],
            self.cleaned_data["project"],
        }
        names = sorted((str(project), project.pk) for project in latest if project)
        self.fields["project"].widget.choices = [("", "All"), *((pk, name) for name, pk in names)]

    @property
    def chosen(self) -> dict[str, Any]:
        return self.cleaned_data


class LogFilter(ProjectFilter):
    rule = forms.ChoiceField(choices=ANY + [(name, rule.title) for name, rule in RULES.items()], required=False)
    family = forms.ChoiceField(label="Model", choices=ANY + [(f, family_name(f)) for f in FAMILIES], required=False)
    delivery = forms.ChoiceField(choices=[*ANY, *Suggestion.Delivery.choices], required=False)
    followed = forms.NullBooleanField(widget=forms.Select(choices=[*ANY, ("true", "Yes"), ("false", "No")]))


@requires("viewer")
def suggestion_log(request: HttpRequest) -> HttpResponse:
    form = LogFilter(request)
    page = paged(request, Suggestion.objects.listed(**form.chosen).prefetch_related("project"))
    return render(request, "coach/log.html", {"form": form, "page": page})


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


@requires("viewer")
def cost_table(request: HttpRequest) -> HttpResponse:
    form = ProjectFilter(request)
    project = form.chosen["project"]
    context = {"form": form, "project": project, "costs": costs_of([project] if project else None)}
    return render(request, "coach/costs.html", context)
