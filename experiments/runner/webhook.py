"""Telling a chat that something awaits review or that work has paused.

It reads the state of the database from a thread of its own, so no work ever waits for the address.
"""

import asyncio
import html
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from experiments.models import Notice, ReviewItem, Work
from experiments.models.bulk import in_chunks

logger = logging.getLogger(__name__)

LOOK_SECONDS = 2.0
TIMEOUT = 10
LAST_WAIT = 2.0  # How long a command that has finished waits for the answer.
RETRY_AFTER = [timedelta(seconds=seconds) for seconds in (30, 120, 600, 3600)]
LISTED = 10
LONGEST_LINE = 400
PAUSE = "pause"


def watch(stop: threading.Event) -> threading.Thread | None:
    """It looks once more after `stop` is set."""

    def look_until_stopped() -> None:
        is_last = False
        while not is_last:
            is_last = stop.wait(LOOK_SECONDS)
            try:
                send_news()
            except Exception as error:  # The database is away, and will come back.
                logger.warning("Can't look for the webhook's news just now: %s", error)
            finally:
                connection.close()

    if not settings.KIBITZER_WEBHOOK_URL:
        return None
    thread = threading.Thread(target=look_until_stopped, daemon=True)
    thread.start()
    return thread


@contextmanager
def watching() -> Iterator[None]:
    """Around a command's work, since there may be no worker."""
    stop = threading.Event()
    thread = watch(stop)
    try:
        yield
    finally:
        stop.set()
        if thread:
            thread.join(LAST_WAIT)


def send_news() -> None:
    """All that is new goes in one message."""
    news = _news()
    if not (occasions := _claim(list(news))):
        return
    lines = [news[occasion] for occasion in occasions[:LISTED]]
    if len(occasions) > LISTED:
        lines.append(f"And {len(occasions) - LISTED:,} more.\n{settings.KIBITZER_URL}/")
    if fault := asyncio.run(_post("\n\n".join(lines))):
        logger.warning("The webhook in KIBITZER_WEBHOOK_URL %s.", fault)
        return
    for chunk in in_chunks(occasions):
        Notice.objects.filter(occasion__in=chunk).update(due_at=None)


def _news() -> dict[str, str]:
    """What there is to say of the present state, by a name for each occasion."""
    news = {}
    for work in Work.objects.filter(state=Work.State.PAUSED).select_related("experiment").order_by("id"):
        text = f"Work {work.pk} ({work.kind} of {work.experiment}) has paused. {work.message}"
        if work.resume_at:  # It pauses anew at every try, which is no news.
            occasion = f"outage {work.pk} {timezone.now().date()}"
            text = f"{text[: LONGEST_LINE - 40]} It will try again by itself."
        else:
            occasion = f"{PAUSE} {work.pk} {work.pause} {work.budget} {work.max_trials} {work.max_tokens}"
        news[occasion] = _line(text, work.get_absolute_url())
    for item in ReviewItem.objects.awaiting_decision().defer("summary", "note"):
        marks = ", ".join(filter(None, [item.verdict, "simulated" if item.simulated else ""]))
        text = f"Awaiting review in {item.subject}{f' ({marks})' if marks else ''}: {item.title}"
        news[f"item {item.pk} {item.verdict}"] = _line(text, item.url)
    return news


def _line(text: str, path: str) -> str:
    """Slack reads mentions and links between < and >, whatever `mrkdwn` says."""
    return f"{html.escape(' '.join(text.split())[:LONGEST_LINE], quote=False)}\n{settings.KIBITZER_URL}{path}"


def _claim(occasions: list[str]) -> list[str]:
    """Those that are this process's to send. Each is put off as if it had failed, in case the process ends."""
    now, claimed = timezone.now(), []
    pauses = Notice.objects.filter(occasion__startswith=PAUSE).values_list("occasion", flat=True)
    for resumed in set(pauses).difference(occasions):
        Notice.objects.filter(occasion=resumed).delete()
    known = Notice.objects.in_bulk(occasions, field_name="occasion")
    for occasion in occasions:
        notice = known.get(occasion) or Notice.objects.get_or_create(occasion=occasion, defaults={"due_at": now})[0]
        if notice.due_at and notice.due_at <= now:
            again = now + RETRY_AFTER[notice.tries] if notice.tries < len(RETRY_AFTER) else None
            if Notice.objects.filter(pk=notice.pk, tries=notice.tries).update(tries=notice.tries + 1, due_at=again):
                claimed.append(occasion)
    return claimed


async def _post(text: str) -> str:
    """What went wrong, if anything, in words that leave out the address: it is a secret."""
    import aiohttp

    from experiments.providers.base import Outage
    from experiments.providers.connection import NEVER_SENT, open_session

    url = settings.KIBITZER_WEBHOOK_URL
    body = {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    try:
        async with (
            open_session(url) as session,
            session.post(url, json=body, timeout=aiohttp.ClientTimeout(TIMEOUT), allow_redirects=False) as response,
        ):
            return "" if 200 <= response.status < 300 else f"answered {response.status}"
    except TimeoutError:
        return f"didn't answer within {TIMEOUT} s"
    except (aiohttp.ClientError, OSError, Outage, *NEVER_SENT) as error:
        return f"can't be reached ({type(error).__name__})"
