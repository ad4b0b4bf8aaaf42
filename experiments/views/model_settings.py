"""The Models tab: each model's price, the flex tier, and correcting a mistyped name."""

from dataclasses import asdict, fields

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.providers.prices import Price
from experiments.services import experiments, model_settings
from experiments.views.common import errors_as_messages, errors_on, experiment_named


class PriceForm(forms.Form):
    model = forms.CharField(max_length=200, widget=forms.TextInput({"list": "models"}))
    input = forms.FloatField()
    output = forms.FloatField()
    cached_input = forms.FloatField(required=False, help_text="Optional. By default, the input price.")
    cache_write = forms.FloatField(required=False, help_text="Optional. By default, 1.25 times the input price.")

    def price(self) -> Price:
        return Price(**{field.name: self.cleaned_data[field.name] for field in fields(Price)})


@requires("viewer")
def index(request: SignedInRequest, name: str) -> HttpResponse:
    is_saving = request.method == "POST" and authorize(request, "admin")
    experiment = experiment_named(name)
    in_use, billing = model_settings.overview(experiment)["models"], experiment.billing
    unpriced = next((row["model"] for row in in_use if row["input"] is None), "")
    chosen = request.GET.get("model", unpriced)
    initial = {"model": chosen} | (asdict(billing.prices[chosen]) if chosen in billing.prices else {})
    form = PriceForm(request.POST or None, initial=initial)
    if is_saving and form.is_valid():
        with errors_on(form):
            prices = {**billing.prices, form.cleaned_data["model"]: form.price()}
            experiments.change_billing(experiment, prices)
            messages.success(request, "The price is saved.")
            return redirect(request.path)
    return render(request, "experiments/models.html", {"experiment": experiment, "in_use": in_use, "form": form})


@requires("admin")
@require_POST
def change(request: SignedInRequest, name: str) -> HttpResponse:
    experiment, posted = experiment_named(name), request.POST
    with errors_as_messages(request):
        if "mistyped" in posted:
            model = posted.get("model", "").strip()
            messages.success(
                request, model_settings.correct_model(experiment, posted.get("mistyped", ""), model, request.user)
            )
        elif "flex" in posted:
            experiments.change_billing(experiment, flex=posted["flex"] == "on")
        else:
            given = experiment.billing.prices
            experiments.change_billing(
                experiment, {model: given[model] for model in given if model != posted.get("forget")}
            )
    return redirect("models", name)
