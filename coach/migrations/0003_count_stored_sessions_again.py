"""0.1.0 stored a fork's copies of turns again, dated a session by its first hook, and kept no call for a firing."""

import posixpath
from collections import Counter, defaultdict
from itertools import groupby
from typing import Any

from django.db import migrations
from django.db.models import Count, F, Min, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Least

from coach.models.projects import long_names

LONG_ID = 20
ACTIONS = {"failed-edits": {"edit"}, "untested-edits": {"edit"}, "shell-git": {"git"}, "shell-tests": {"test"}}


def count_again(apps: Any, _: Any) -> None:
    project, session, turn, suggestion = (
        apps.get_model("coach", name).objects for name in ("Project", "Session", "Turn", "Suggestion")
    )
    session.update(origin=F("key"))
    suggestion.update(call=F("event"))
    suggestion.filter(Q(reason="past") | Q(session__live=False)).update(imported=True)
    _merge_copies(session, turn, suggestion)
    first_turn = turn.filter(session=OuterRef("pk")).values("session").annotate(first=Min("at")).values("first")
    session.update(started_at=Least("started_at", Coalesce(Subquery(first_turn), "started_at")))
    _find_calls(turn, suggestion)
    _back_off(suggestion)
    _tell_namesakes_apart(project, apps.get_model("experiments", "ReviewItem").objects)


def _merge_copies(sessions: Any, turns: Any, suggestions: Any) -> None:
    repeated = turns.values("key").annotate(count=Count("*")).filter(count__gt=1).values("key")
    holders = {each.pk: each for each in sessions.filter(pk__in=turns.filter(key__in=repeated).values("session"))}
    rows = turns.filter(key__in=repeated).order_by(
        "key", "-session__live", "session__agent", "session__started_at", "id"
    )
    copies = []
    for _, alike in groupby(rows.iterator(), lambda turn: turn.key):
        originals: dict[object, Any] = {}
        for turn in alike:
            holder, is_long = holders[turn.session_id], len(turn.key) >= LONG_ID
            if not (is_long or turn.at.microsecond):
                continue  # A short id may be a local server's counter.
            first = originals.setdefault(holder.project_id, turn)
            # Codex dates a copy anew, and a live turn has the time of its hook.
            is_redated = is_long and (holder.client == "codex" or holders[first.session_id].live)
            original = first if is_redated else originals.setdefault((holder.project_id, turn.at), turn)
            if original is not turn:
                copies.append((turn, holder, original, holders[original.session_id]))
    joined = set()
    for copy, holder, original, owner in copies:
        _count(holder, copy.calls, -1)
        if len(copy.calls) > len(original.calls):
            _count(owner, copy.calls[len(original.calls) :], 1)
            original.calls = copy.calls
            original.save()
        for firing in suggestions.filter(session=holder, event=copy.key):
            if firing.imported and suggestions.filter(session=owner, event=copy.key, rule=firing.rule).exists():
                firing.delete()
            else:
                suggestions.filter(pk=firing.pk).update(session=owner)
        copy.delete()
        if (holder.pk, owner.pk) not in joined:
            joined.add((holder.pk, owner.pk))
            sessions.filter(origin=sessions.get(pk=holder.pk).origin).update(origin=sessions.get(pk=owner.pk).origin)
    sessions.bulk_update([holders[pk] for pk in set().union(*joined)], ["calls", "failed_edits"], batch_size=200)


def _count(session: Any, calls: list[dict[str, Any]], sign: int) -> None:
    failed = sum(call["outcome"] == "failed" and call["actions"] == ["edit"] for call in calls)
    session.failed_edits = max(session.failed_edits + sign * failed, 0)
    counts = Counter(session.calls)
    for _ in calls:  # A turn's model was not stored.
        counts[max(counts, key=counts.__getitem__, default="other")] += sign
    session.calls = dict(+counts)


def _find_calls(turns: Any, suggestions: Any) -> None:
    own_turn = turns.filter(session=OuterRef("session"), key=OuterRef("event")).values("calls")
    moved = []
    for firing in suggestions.annotate(calls=Subquery(own_turn)).iterator():
        actions = ACTIONS.get(firing.rule, {"read", "search", "semantic"})
        fitting = [
            call["id"]
            for call in firing.calls or ()
            if actions.intersection(call["actions"]) and (firing.rule != "failed-edits" or call["outcome"] == "failed")
        ]
        if fitting and fitting[-1] != firing.call:
            firing.call = fitting[-1]
            moved.append(firing)
    suggestions.bulk_update(moved, ["call"], batch_size=200)


def _back_off(suggestions: Any) -> None:
    """Of what was found in transcripts, mark the firings that a rule would have sat out after being ignored."""
    found = (
        suggestions.filter(reason="past").order_by("session", "rule", "at", "id").only("session", "rule", "followed")
    )
    silent = []
    for _, firings in groupby(found.iterator(), lambda firing: (firing.session_id, firing.rule)):
        ignored = sit_out = 0
        for firing in firings:
            if sit_out:
                sit_out, firing.reason = sit_out - 1, "backed-off"
                silent.append(firing)
            elif firing.followed is not None:
                ignored = 0 if firing.followed else ignored + 1
                sit_out = 2 ** max(ignored - 1, 0) - 1
    suggestions.bulk_update(silent, ["reason"], batch_size=200)


def _tell_namesakes_apart(projects: Any, items: Any) -> None:
    by_name = defaultdict(list)
    for project in projects.filter(kind="real"):
        by_name[posixpath.basename(project.folder)].append(project)
    for namesakes in by_name.values():
        names = long_names([project.folder for project in namesakes])
        for project in namesakes if len(namesakes) > 1 else ():
            projects.filter(pk=project.pk).update(long_name=names[project.folder])
            items.filter(recommendation__project=project).update(subject=names[project.folder][:100])


class Migration(migrations.Migration):
    dependencies = [("coach", "0002_episodes_forks_and_ties")]
    operations = [migrations.RunPython(count_again, migrations.RunPython.noop)]
