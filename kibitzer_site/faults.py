"""Faults of the machine, as opposed to faults of ours, in words that say what to do."""

import errno
import re

from django.db import DatabaseError, InterfaceError, OperationalError

DISK_FULL = "The disk is full. What was saved is intact; free some space."


def explain(error: BaseException) -> str | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, OperationalError) and re.search("disk is full|No space left", str(error)):
        return DISK_FULL
    if isinstance(error, OperationalError) and str(error) == "disk I/O error":
        return "The database can't be written, most likely because the disk is full. What was saved is intact."
    if isinstance(error, OperationalError | InterfaceError):
        return f"The database can't be used: {error}"
    if type(error) is DatabaseError:
        return f"The database is damaged ({error}). Restore it from a backup."
    return None
