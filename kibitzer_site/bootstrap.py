"""What a command calls before it touches a model."""

import atexit
import fcntl
import os
import pkgutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"
MIGRATION_LOCK = 0x6B6962  # Any number that all our processes agree on.


def setup() -> None:
    """Set up Django and bring the database up to date. Several processes may do so at once."""
    from django.apps import apps

    if apps.ready:
        return
    load_django()
    with _migration_lock():
        if _migrations_due():
            from django.core.management import call_command

            call_command("migrate", verbosity=0, skip_checks=True)
    from django.db import connection

    connection.close()
    if close_pool := getattr(connection, "close_pool", None):
        # Left to the interpreter's shutdown, Python 3.13 waits five seconds for each of the pool's threads.
        atexit.register(close_pool)


def load_django() -> None:
    import django

    # Python warns about oddities in source that we only parse, such as a model's "\d".
    warnings.filterwarnings("ignore", module="<unknown>")
    # The variable may name the user's own project, which their `command` pipeline must still see.
    theirs = os.environ.get(SETTINGS_VARIABLE)
    os.environ[SETTINGS_VARIABLE] = "kibitzer_site.settings"
    try:
        django.setup()
    finally:
        if theirs is None:
            del os.environ[SETTINGS_VARIABLE]
        else:
            os.environ[SETTINGS_VARIABLE] = theirs


@contextmanager
def _migration_lock() -> Iterator[None]:
    from django.conf import settings
    from django.db import connection

    if connection.vendor == "sqlite":
        lock = settings.KIBITZER_HOME / "migrate.lock"
        lock.touch(mode=0o600)  # Whoever can read it can hold it.
        with lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return

    import psycopg

    # Outside the pool, which would hide the reason for a refused connection behind a timeout.
    parameters = connection.get_connection_params()
    with connection.wrap_database_errors, psycopg.connect(**parameters, autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield


def _migrations_due() -> bool:
    """Compares file names with the database's record: loading the migrations themselves is ten times slower."""
    from django.apps import apps
    from django.db import connection

    if "django_migrations" not in connection.introspection.table_names():
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        applied = set(cursor.fetchall())
    return any(
        (app.label, module.name) not in applied
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    )
