"""The queue that all workers share. A message invites one worker to join in a piece of work.

The database is the record of what is left to do, so a message may be lost or repeated.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction

if TYPE_CHECKING:
    from celery import Celery
    from kombu import Connection

logger = logging.getLogger(__name__)

QUEUE = "kibitzer"
TASK = "kibitzer.work_on"
PIECES_AT_ONCE = 16
PATIENCE_SECONDS = 2


def is_shared() -> bool:
    """Otherwise the queue is inside the worker, and no other process can reach it."""
    return not settings.KIBITZER_BROKER_URL.startswith("memory:")


@cache
def celery_app() -> "Celery":
    from celery import Celery

    url = settings.KIBITZER_BROKER_URL if is_shared() else "memory://localhost"  # Without a host, kombu warns.
    # No Django fix-up: it would load the URL tree to run checks, and close the pool after every task.
    app = Celery("kibitzer", broker=url, include=["experiments.tasks"], fixups=[])
    # This and the two addresses outrank CELERY_ variables that are set for another of the user's projects.
    app.backend_cls = "disabled"
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        broker_transport_options={} if is_shared() else {"polling_interval": 0.02},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_ignore_result=True,  # Results are rows in the database.
        worker_pool="threads",  # A task is an event loop that mostly waits, and a process has one sandbox pool.
        worker_concurrency=PIECES_AT_ONCE,
        worker_enable_remote_control=is_shared(),
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


@contextmanager
def connect() -> Iterator["Connection"]:
    """Fails soon if the broker is away, where Celery would wait for it."""
    timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), PATIENCE_SECONDS)
    with celery_app().connection_for_write(transport_options=timeouts) as connection:
        connection.ensure_connection(max_retries=0)
        yield connection


def publish(work_id: int, copies: int = 1) -> None:
    """Never fails: what can't be sent now, a worker's sweep sends later."""
    try:
        with connect() as connection:
            for _ in range(copies):
                celery_app().send_task(TASK, [work_id], connection=connection, retry=False, ignore_result=True)
    except Exception as error:  # Each transport has errors of its own.
        logger.warning("The broker can't be reached, so workers will join work %s once it is back: %s", work_id, error)


def publish_on_commit(work_id: int) -> None:
    if is_shared():
        transaction.on_commit(partial(publish, work_id))
