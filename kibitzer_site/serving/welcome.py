"""The part of starting up that needs Django. It runs in a passing process, to keep the supervisor small."""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

from kibitzer_site import bootstrap

FIRST_START = (
    "There are no experiments yet, so Kibitzer is making two examples for you to review. "
    "They cost nothing: their model, `practice`, is a simulator that is handed the right answers."
)


def sign_in_links(count: int, given_up: Callable[[], bool]) -> list[str]:
    """Prepares the database, and returns links for its owner: none if we were told to stop meanwhile."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(sender, count))
    process.start()
    sender.close()
    try:
        while not receiver.poll(0.05):
            if given_up():
                return []
        answer: list[str] | Exception = receiver.recv()
    finally:
        process.kill()
        process.join()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _answer(sender: Connection, count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        sender.send(_prepare(count))
    except Exception as error:
        sender.send(error)


def _prepare(count: int) -> list[str]:
    bootstrap.setup()
    from experiments.access.models import SignInLink
    from experiments.access.roles import local_owner
    from experiments.services.tour import is_first_start, start_tour

    owner = local_owner()
    if is_first_start():
        from coach.sample import load_sample

        print(FIRST_START, file=sys.stderr)
        load_sample()
        start_tour()
    return [SignInLink.issue(owner) for _ in range(count)]
