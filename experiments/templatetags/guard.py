"""`{% guard %}` goes in every form that posts. It is built in, so no template loads it."""

from django import template
from django.db.models import Model
from django.template import RequestContext
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from experiments.access.refusals import PAGE_FIELD, SEEN_FIELD
from experiments.models.seen import stamp

register = template.Library()


@register.simple_tag(takes_context=True)
def guard(context: RequestContext, *rows: Model | None) -> str:
    """Name the rows that the action depends on. It is refused if one has changed since the page was made."""
    return format_html(
        '{}<input type="hidden" name="{}" value="{}"><input type="hidden" name="{}" value="{}">',
        CsrfTokenNode().render(context),
        SEEN_FIELD,
        " ".join(stamp(row) for row in rows if row),
        PAGE_FIELD,
        context.request.get_full_path(),
    )
