"""Faults of the machine, as opposed to faults of ours, in words that say what to do."""

from django.db import DatabaseError, InterfaceError, OperationalError

from experiments.runner.database import is_disk_full
from experiments.sandbox import SandboxError


def explain(error: BaseException) -> str | None:
    if isinstance(error, OSError | OperationalError) and is_disk_full(error):
        return "The disk is full. What was saved is intact; free some space."
    if isinstance(error, OperationalError | InterfaceError):
        return f"The database can't be used: {error}"
    if type(error) is DatabaseError:
        return f"The database is damaged ({error}). Restore it from a backup."
    if isinstance(error, SandboxError):
        return f"The sandbox failed: {error}"
    return None
