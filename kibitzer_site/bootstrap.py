"""What a command calls before it touches a model."""

import atexit
import fcntl
import gc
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
    from django.db import connection

    with _migration_lock():
        tables = connection.introspection.table_names()
        if not tables:
            _create_tables()
        elif "django_migrations" not in tables or _migrations() - _applied_migrations():
            from django.core.management import call_command

            call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()
    if close_pool := getattr(connection, "close_pool", None):
        # Left to the interpreter's shutdown, Python 3.13 waits five seconds for each of the pool's threads.
        atexit.register(close_pool)


def load_django() -> None:
    import django

    gc.set_threshold(20_000)  # At the default of 700, looking for cycles takes a tenth of a runner's time.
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


def _create_tables() -> None:
    """What the migrations would make of an empty database. They take seconds, rebuilding models at each step."""
    from django.apps import apps
    from django.core.management.sql import emit_post_migrate_signal
    from django.db import connection
    from django.db.migrations.recorder import MigrationRecorder

    record = MigrationRecorder.Migration
    with connection.schema_editor() as editor:  # One transaction.
        editor.create_model(record)
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        record.objects.bulk_create(record(app=app, name=name) for app, name in sorted(_migrations()))
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


def _migrations() -> set[tuple[str, str]]:
    """By their files' names: loading the migrations themselves is ten times slower."""
    from django.apps import apps

    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    }


def _applied_migrations() -> set[tuple[str, str]]:
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())
