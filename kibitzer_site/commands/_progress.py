"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection

from experiments.models import Work
from experiments.planning.surprise import MOST_TRIALS, surprise
from experiments.runner.database import release_connection
from experiments.services.control import waiting_for
from experiments.verdicts import dollars
from kibitzer_site.cli import CONTROL_CHARACTERS
from kibitzer_site.commands._output import say, uncertain_spending

LOG_INTERVAL = 15.0
BAR_INTERVAL = 0.2
CHECK_INTERVAL = 0.5


@contextmanager
def progress(work: Work) -> Iterator[threading.Event]:
    """The event is set once the person has been told that the estimate is far out."""
    done, warned = threading.Event(), threading.Event()
    watcher = threading.Thread(target=_bar if sys.stderr.isatty() else _log, args=(work.pk, done, warned), daemon=True)
    watcher.start()
    try:
        yield warned
    finally:
        done.set()
        watcher.join(1)


def _log(work_id: int, done: threading.Event, warned: threading.Event) -> None:
    def show(work: Work) -> None:
        done, total, unit = _counts(work)
        say(f"{done:,} of {total:,} {unit}. {_status(work)} {waiting_for(work)}".rstrip(), err=True)

    _watch(work_id, done, warned, LOG_INTERVAL, show, lambda text: say(text, err=True))


def _bar(work_id: int, done: threading.Event, warned: threading.Event) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        told = ""

        def tell(text: str) -> None:
            bar.print(CONTROL_CHARACTERS.sub("\ufffd", text), markup=False, highlight=False)

        def show(work: Work) -> None:
            nonlocal told
            waiting = waiting_for(work)
            # Too long for the bar's line, so it is printed above, once for each cause.
            if (cause := waiting.partition(". ")[0]) and cause != told:
                tell(waiting)
                told = cause
            done, total, _ = _counts(work)
            bar.update(
                task,
                completed=done,
                total=total or None,
                description=f"{_status(work)} {cause and 'Waiting.'}",
            )

        _watch(work_id, done, warned, BAR_INTERVAL, show, tell)


def _watch(
    work_id: int,
    done: threading.Event,
    warned: threading.Event,
    interval: float,
    show: Callable[[Work], None],
    tell: Callable[[str], None],
) -> None:
    """An estimate that is far out is told at once, however seldom progress is shown."""
    show_at, is_checking = time.monotonic() + interval, True
    while not done.wait(min(interval, CHECK_INTERVAL)):
        if not is_checking and time.monotonic() < show_at:
            continue
        with suppress(Error):  # The runner reports a database that has gone away.
            work = Work.objects.get(pk=work_id)
            if is_checking:
                if note := surprise(work):
                    tell(note)
                    warned.set()
                is_checking = not note and work.trials_done < MOST_TRIALS
            if time.monotonic() >= show_at:
                show(work)
                show_at += interval
        release_connection()
    connection.close()


def _counts(work: Work) -> tuple[int, int, str]:
    if work.kind == Work.Kind.REGRADE:
        return work.answers_regraded, work.options["answers"], "answers"
    return work.trials_done, work.options.get("trials", work.trials_planned - work.trials_cancelled), "trials"


def _status(work: Work) -> str:
    if work.resume_at:
        return f"Waiting until {work.resume_at.astimezone():%H:%M:%S}: {work.message!r}"
    step = f"Step {max(work.steps_done, 1)} of {work.options['steps']}. " if "steps" in work.options else ""
    is_priced = work.cost and work.cost_is_known
    spent = f"{dollars(work.cost)} of ${work.budget:,g}" if is_priced else f"{work.tokens:,} tokens"
    if uncertain := uncertain_spending(work.uncertain_cost, work.uncertain_tokens):
        spent += f", and up to {uncertain} uncertain"
    return f"{step}{spent}."
