"""An experiment's models: their prices, the flex tier, and correcting a mistyped name."""

from typing import Any

from ninja import Field, Router, Schema

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Body, experiment_named
from experiments.api.setup import MessageOut
from experiments.providers.prices import Price
from experiments.services import experiments, model_settings

router = Router(tags=["experiments"], auth=api_auth.viewer)


class PriceIn(Body):
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class BillingIn(Body):
    prices: dict[str, PriceIn] | None = Field(None, description="By model. It replaces all prices that were given.")
    flex: bool | None = Field(None, description="Whether to take OpenAI's half-price tier.")


class ModelOut(Schema):
    model: str
    roles: list[str]
    input: float | None = Field(description="Dollars per million tokens, or null where the price is unknown.")
    output: float | None
    price_is_given: bool
    can_be_corrected: bool


class ModelsOut(Schema):
    models: list[ModelOut]
    prices: dict[str, dict[str, float]]
    flex: bool


class CorrectedModelIn(Body):
    mistyped: str
    model: str


@router.get("/experiments/{name}/models", response=ModelsOut)
def get_models(request: SignedInRequest, name: str) -> dict[str, Any]:
    return model_settings.overview(experiment_named(name))


@router.patch("/experiments/{name}/models", response=ModelsOut, auth=api_auth.admin)
def change_billing(request: SignedInRequest, name: str, body: BillingIn) -> dict[str, Any]:
    """What is left out stays as it is."""
    prices = None if body.prices is None else {model: Price(**dict(given)) for model, given in body.prices.items()}
    return model_settings.overview(experiments.change_billing(experiment_named(name), prices, body.flex))


@router.post("/experiments/{name}/models/correct", response=MessageOut, auth=api_auth.admin)
def correct_model(request: SignedInRequest, name: str, body: CorrectedModelIn) -> dict[str, str]:
    """Replace a model that has never answered, without a comparison. Work that waits for it is cancelled."""
    return {"message": model_settings.correct_model(experiment_named(name), body.mistyped, body.model, request.user)}
