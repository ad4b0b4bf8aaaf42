"""The queue, and the decision on any item in it."""

from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.db.models import Case, Count, QuerySet, Value, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, requires
from experiments.errors import InputError
from experiments.models import Experiment, Iteration, ReviewItem, Work
from experiments.models.review import ReviewItemQuerySet
from experiments.services import review, top_up
from experiments.services.approval import approve_stack
from experiments.verdicts import NO_WORSE
from experiments.views.common import errors_as_messages, paged

State = ReviewItem.State
TABS = {
    "awaiting": [State.AWAITING],
    "measuring": [State.MEASURING],
    "stale": [State.STALE, State.CONFLICT],
    "closed": [State.APPROVED, State.REJECTED, State.REAPPLIED, State.INCLUDED],
}
FILTERS = {"subject": "Any experiment or project", "verdict": "Any verdict", "kind": "Any kind"}
LAST_LIST = "queue"


class QueueFilter(forms.Form):
    def __init__(self, request: SignedInRequest) -> None:
        super().__init__(request.GET)
        self.chosen = {name: request.GET[name] for name in FILTERS if request.GET.get(name)}
        for name, anything in FILTERS.items():
            known = set(_matching({}).values_list(_column(name), flat=True).distinct())
            values = sorted((known | {self.chosen.get(name, "")}) - {""})
            choices = [("", anything), *((value, value) for value in values)]
            self.fields[name] = forms.ChoiceField(choices=choices, required=False)
            self.fields[name].widget.attrs["aria-label"] = name.capitalize()


@requires("viewer")
def queue(request: SignedInRequest) -> HttpResponse:
    form = QueueFilter(request)
    items = _matching(form.chosen)
    tab = request.GET["show"] if request.GET.get("show") in TABS else "awaiting"
    shown = _listed(tab, form.chosen)
    if request.session.get(LAST_LIST, ["awaiting", {}]) != [tab, form.chosen]:
        request.session[LAST_LIST] = [tab, form.chosen]
    counts = dict(items.values_list("state").annotate(Count("id")))
    with_stale = (
        Experiment.objects.filter(iterations__item__in=items.filter(state=State.STALE)).distinct().order_by("name")
    )
    related = ("decision__by", "iteration__base__item", "iteration__measurement")
    context = {
        "form": form,
        "tab": tab,
        "tabs": {name: sum(counts.get(state, 0) for state in states) for name, states in TABS.items()},
        "page": paged(request, shown.select_related(*related).defer("iteration__measurement__report"), 25),
        "unfinished": Work.objects.unfinished().select_related("experiment").order_by("state", "-id")[:5],
        "to_top_up": [each for each in with_stale[:5] if top_up.waiting(each)] if tab == "stale" else [],
        "any_experiment": Experiment.objects.filter(archived=False).exists(),
    }
    return render(request, "experiments/queue.html", context)


def _column(name: str) -> str:
    return "shown_verdict" if name == "verdict" else name


def _matching(filters: dict[str, str]) -> ReviewItemQuerySet:
    """A verdict is filtered as the queue shows it."""
    shown = Case(When(verdict="no-gain", passed=True, then=Value(NO_WORSE)), default="verdict")
    items = ReviewItem.objects.listed().annotate(shown_verdict=shown)
    return items.filter(**{_column(name): value for name, value in filters.items()})


def _listed(tab: str, filters: dict[str, str]) -> QuerySet[ReviewItem]:
    items = _matching(filters)
    return items.awaiting_decision() if tab == "awaiting" else items.filter(state__in=TABS[tab]).order_by("-id")


def _after(request: SignedInRequest, item: ReviewItem) -> HttpResponse:
    """To the next item of the list that this one was opened from. `item` is as it was before the decision."""
    tab, filters = request.session.get(LAST_LIST, ["awaiting", {}])
    if any(getattr(item, "standing" if name == "verdict" else name) != value for name, value in filters.items()):
        filters = {}
    if tab != "stale" or item.state not in TABS[tab]:
        tab = "awaiting"
    query = urlencode(filters if tab == "awaiting" else {"show": tab, **filters})
    return redirect(_listed(tab, filters).first() or f"/?{query}".removesuffix("?"))


@requires("reviewer")
@require_POST
def decide(request: SignedInRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(ReviewItem, pk=pk)
    reason = request.POST.get("reason", "").replace("\r\n", "\n")
    with errors_as_messages(request):
        match request.POST.get("action"):
            case "comment":
                review.comment(item, request.user, reason)
                return redirect(f"{item.url}#comments")
            case "approve" | "reject" as action:
                decision = review.decide(item, request.user, approve=action == "approve", reason=reason)
                messages.success(request, f"You {decision} “{item.title}”.")
            case "approve-stack":
                made = approve_stack(get_object_or_404(Iteration, item=item), request.user, reason)
                messages.success(request, f"You approved a stack of {len(made)}, ending with “{item.title}”.")
            case _:
                raise InputError("Choose Approve, Reject or Comment.")
        return _after(request, item)
    return redirect(item)
