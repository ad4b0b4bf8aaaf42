from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest

from experiments.access.spending import allowed
from experiments.digest import digest
from experiments.errors import InputError
from experiments.models import Experiment
from experiments.models.seen import expect, stamp
from experiments.models.work import DEFAULT_BUDGET, DEFAULT_MAX_TOKENS
from experiments.services.limits import Limits
from experiments.services.start import checked_policy
from experiments.verdicts import ACCEPTED, DEFAULT_MARGIN, NO_WORSE


def _hint(text: str) -> forms.NumberInput:
    return forms.NumberInput({"placeholder": text})


class LimitsForm(forms.Form):
    order = ""

    budget = forms.FloatField(label="Budget, USD", required=False, widget=_hint(f"{DEFAULT_BUDGET:g}"))
    max_trials = forms.IntegerField(label="Most trials", required=False, widget=_hint("Default"))
    max_tokens = forms.IntegerField(
        label="Most unpriced tokens", required=False, widget=_hint(f"{DEFAULT_MAX_TOKENS:,}")
    )
    concurrency = forms.IntegerField(label="Calls at once (admins)", required=False, widget=_hint("Default"))

    def limits(self, request: HttpRequest) -> Limits:
        try:
            return allowed(request, Limits(**{name: self.cleaned_data[name] for name in LimitsForm.base_fields}))
        except PermissionDenied as error:  # On the form, so that what was typed is kept.
            raise InputError(str(error)) from None

    def limit_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in LimitsForm.base_fields]

    def confirms(self, *what: object) -> bool:
        """The Start button carries the order that was estimated, so no other starts on that estimate.

        A row stands for its state, which must then hold until the work has started.
        """
        stamps = [stamp(part) for part in what if isinstance(part, Model)]
        self.order = digest([stamps, [part for part in what if not isinstance(part, Model)]])
        if self.data.get("start") != self.order:
            return False
        expect(*stamps)
        return True


class ProposalForm(LimitsForm):
    reason = forms.CharField(label="What does it change, and why?", help_text="Its first sentence is the title.")
    require = forms.ChoiceField(
        label="It must be shown to be",
        required=False,
        choices=[(ACCEPTED, "Better"), (NO_WORSE, "No worse")],
        help_text="Choose “No worse” for a cheaper model or a shorter prompt.",
    )
    margin = forms.FloatField(
        label="Margin for “No worse”",
        required=False,
        widget=_hint(f"{DEFAULT_MARGIN:g}"),
        help_text="The fall in score that must be ruled out. With one check, 0.05 is 5 points.",
    )

    def policy(self, experiment: Experiment) -> dict[str, Any]:
        return checked_policy(experiment, None, self.cleaned_data["require"] or ACCEPTED, self.cleaned_data["margin"])


class RunForm(LimitsForm):
    seeds = forms.IntegerField(min_value=1, help_text="New seeds of every problem.")


class CampaignForm(LimitsForm):
    way = forms.ChoiceField(
        label="How it works",
        required=False,
        choices=[
            ("search", "Search: try many edits cheaply, and confirm the best of them once"),
            ("steps", "Step by step: give each change its own verdict"),
        ],
    )
    trials = forms.IntegerField(
        label="Trials, for a search", required=False, help_text="Empty leaves it to the budget."
    )
    steps = forms.IntegerField(label="Steps, step by step", required=False, help_text="Each measures one change.")
    model = forms.CharField(label="Optimizer model", max_length=200, help_text="It reads failures and writes changes.")


class LeaveOutForm(LimitsForm):
    edit = forms.Field(required=False, widget=forms.MultipleHiddenInput)

    def clean_edit(self) -> list[int]:
        return [forms.IntegerField().clean(number) for number in self.cleaned_data["edit"]]


def limits_of(request: HttpRequest) -> Limits:
    """Those sent along with a button."""
    form = LimitsForm(request.POST)
    for name, errors in form.errors.items():
        raise InputError(f"{form[name].label}: {errors[0]}")
    return form.limits(request)
