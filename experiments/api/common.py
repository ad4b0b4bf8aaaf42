from typing import Annotated, Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet, TextChoices
from django.shortcuts import get_object_or_404
from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination
from pydantic import AfterValidator, ConfigDict, WithJsonSchema

from experiments.models import Experiment, ReviewItem, Run, Trial, Work
from experiments.models.seen import stamp
from experiments.services.limits import Limits

Row = TypeVar("Row", bound=Model)
Number = Annotated[int, Field(ge=0, lt=2**31)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Url = Annotated[
    str, AfterValidator(lambda path: settings.KIBITZER_URL + path), Field(validation_alias="get_absolute_url")
]


def _inline(choices: type[TextChoices]) -> WithJsonSchema:
    """The schema keeps one definition for each class name, and all of these are called `State`."""
    return WithJsonSchema({"type": "string", "enum": choices.values})


ItemState = Annotated[ReviewItem.State, _inline(ReviewItem.State)]
RunState = Annotated[Run.State, _inline(Run.State)]
TrialState = Annotated[Trial.State, _inline(Trial.State)]
WorkState = Annotated[Work.State, _inline(Work.State)]


class Body(Schema):
    """A mistyped key is refused: `budjet` must not mean the default budget."""

    model_config = ConfigDict(extra="forbid")


class Seen(Schema):
    seen: str = Field(description="Send it as `Kibitzer-Seen`, and a write is refused if this has changed since.")

    @staticmethod
    def resolve_seen(row: Model) -> str:
        return stamp(row)


class LimitsIn(Body):
    budget: float | None = Field(None, description="US dollars, in all.")
    max_trials: int | None = None
    max_tokens: int | None = Field(None, description="Of calls whose price is unknown.")
    concurrency: int | None = None

    def limits(self) -> Limits:
        return Limits(self.budget, self.max_trials, self.max_tokens, self.concurrency)


class NameOrArchivedIn(Body):
    name: str | None = Field(None, description="A new name.")
    archived: bool | None = None


class ReasonIn(Body):
    reason: str = ""


class Pages(LimitOffsetPagination):
    """What `@paginate` means everywhere, by the setting NINJA_PAGINATION_CLASS."""

    class Input(Schema):
        limit: int = Field(100, ge=1, le=1000)
        offset: Number = 0


def narrowed(rows: QuerySet[Row], **filters: Any) -> QuerySet[Row]:
    return rows.filter(**{lookup: value for lookup, value in filters.items() if value is not None})


def experiment_named(name: str) -> Experiment:
    return get_object_or_404(Experiment.objects.select_related("live", "problem_set"), name=name)
