"""The lists that the pages and the API show."""

from django.db.models import QuerySet

from coach.models import Session, Suggestion


def sessions(project: int | None = None) -> QuerySet[Session]:
    rows = Session.objects.filter(agent="").defer("state").order_by("-started_at", "-id")
    return rows.filter(project=project) if project else rows


def suggestions(**filters: object) -> QuerySet[Suggestion]:
    """Filters are fields of a suggestion; those that are None or blank are left out."""
    return Suggestion.objects.filter(
        **{key: value for key, value in filters.items() if value not in (None, "")}
    ).newest_first()
