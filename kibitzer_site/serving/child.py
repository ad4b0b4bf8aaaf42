"""The entry point of a supervised process: LIFELINE_FD NAME [ARGUMENT...]."""

import os
import signal
import sys
import threading
import time

GRACE_SECONDS = 4


def follow_supervisor(lifeline: int) -> None:
    os.read(lifeline, 1)  # Returns when the supervisor is gone.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main(lifeline: str, name: str, *arguments: str) -> None:
    os.set_inheritable(int(lifeline), False)
    threading.Thread(target=follow_supervisor, args=[int(lifeline)], daemon=True).start()
    if name == "web":
        from kibitzer_site.serving.web import serve

        serve(arguments[0], int(arguments[1]))
    else:
        from kibitzer_site.cli import main as kibitzer

        kibitzer([name, *arguments], prog_name="kibitzer")


if __name__ == "__main__":
    main(*sys.argv[1:])
