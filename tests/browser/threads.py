from concurrent.futures import ThreadPoolExecutor

from django.db import connections


def apart(function, *arguments, **options):
    """Trials need an event loop of their own, and Playwright has taken this thread's."""

    def call():
        try:
            return function(*arguments, **options)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()
