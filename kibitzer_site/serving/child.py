"""The entry point of a supervised process: LIFELINE_FD NAME [ARGUMENT...]."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

GRACE_SECONDS = 4


def follow_supervisor(lifeline: int) -> None:
    os.read(lifeline, 1)  # Returns when the supervisor is gone.
    with suppress(ProcessLookupError):
        os.kill(os.getpgrp(), signal.SIGTERM)  # The leader of our group: the process that it started.
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def tie_to(lifeline: int) -> None:
    os.set_inheritable(lifeline, False)
    threading.Thread(target=follow_supervisor, args=[lifeline], daemon=True).start()


def main(lifeline: str, name: str, *arguments: str) -> None:
    if name == "web":
        from kibitzer_site.serving.web import serve

        serve(arguments[0], int(arguments[1]), int(lifeline))
    else:
        from kibitzer_site.cli import main as kibitzer

        tie_to(int(lifeline))
        kibitzer([name, *arguments], prog_name="kibitzer")


if __name__ == "__main__":
    main(*sys.argv[1:])
