"""Every change to a piece of work, its trials or its leases holds the work's row. Take it before an experiment's."""

from django.conf import settings
from django.db import connection

from experiments.models import Work

SLOTS_LOCK = 0x4B49_4249


def lock_work(work_id: int) -> Work:
    return Work.objects.select_for_update(no_key=True).get(pk=work_id)


def expire_if_frozen() -> None:
    """Have PostgreSQL end this transaction if its process freezes, or the locks would outlast the lease."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            timeout = f"{settings.KIBITZER_LEASE_SECONDS}s"
            cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, true)", [timeout])


def lock_slots() -> None:
    """Slots are shared between pieces of work, so no one row guards them. SQLite has one writer anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [SLOTS_LOCK])
