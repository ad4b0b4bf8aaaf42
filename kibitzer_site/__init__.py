"""The settings, the URLs, the Celery app and the `kibitzer` command. Every way of starting comes through here."""

import os
import sys


def put_users_folders_last() -> None:
    """`experiments` and `coach` are common names, and a user's folders may hold other releases of our libraries.

    Only this process's search order changes. The programs that we start get PYTHONPATH as the user set it.
    """
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    ours = os.path.realpath(f"{__file__}/../..")
    theirs = {os.path.realpath(folder) for folder in (os.curdir, *folders)} - {ours}
    sys.path.sort(key=lambda entry: os.path.realpath(entry) in theirs)


put_users_folders_last()
