from typing import Any

from django import forms
from django.http import Http404, HttpRequest

from coach.events import FAMILIES
from coach.models import Project, Suggestion
from coach.rules import RULES
from coach.templatetags.coach import family_name

ANY = [("", "Any")]
LISTED_PROJECTS = 200


class ProjectFilter(forms.Form):
    project = forms.ModelChoiceField(Project.objects.all(), required=False)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        if not self.is_valid():
            raise Http404
        latest = {*Project.objects.only("folder").order_by("-id")[:LISTED_PROJECTS], self.cleaned_data["project"]}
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
