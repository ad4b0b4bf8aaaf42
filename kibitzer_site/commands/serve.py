"""The processes that keep running."""

import os
import sys
import threading
import time

import click

from experiments.errors import InputError
from kibitzer_site import bootstrap, home
from kibitzer_site.commands._work import stop_on_signals


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=home.DEFAULT_PORT,
    show_default=True,
    help="The port to listen on. 0 picks a free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The IP address to listen on.")
@click.option("--no-browser", is_flag=True, help="Print the sign-in link, but don't open it.")
@click.option("--no-worker", is_flag=True, help="Start only the site, and leave the trials to other workers.")
def serve_command(port: int, host: str, no_browser: bool, no_worker: bool) -> None:
    """Start the site and a worker, and print a sign-in link."""
    import webbrowser
    from importlib import import_module

    from kibitzer_site.serving import listening, welcome
    from kibitzer_site.serving.supervisor import Supervisor

    host = "127.0.0.1" if host == "localhost" else host
    port = listening.claim_port(host, port)
    home.remember_address(home.open_home(), listening.address(host, port))
    import_module("kibitzer_site.settings")  # Refuses a bad variable once, before any child does.
    browse = not no_browser and _has_display()

    supervisor = Supervisor()
    try:
        web = supervisor.start("kibitzer_site.serving.web", "web", host, str(port))
        links = welcome.sign_in_links(2 if browse else 1, lambda: supervisor.stopping)
        while not (supervisor.stopping or listening.is_listening(host, port)):
            if web.process.poll() is not None:
                raise InputError(f"The site couldn't start on {listening.address(host, port)}.")
            time.sleep(0.01)
        if supervisor.stopping:
            return
        if not no_worker:
            supervisor.start("kibitzer_site", "worker")
        # The newest is printed, since using a link ends the older ones.
        click.echo(f"Kibitzer is running. Sign in with this link, which works once:\n\n  {links[-1]}\n")
        click.echo("`kibitzer login` prints another. Ctrl-C stops the site; unfinished work goes on next time.")
        if browse:
            threading.Thread(target=webbrowser.open, args=[links[0]], daemon=True).start()
        supervisor.watch()
    finally:
        supervisor.stop()


def _has_display() -> bool:
    """Without one, `webbrowser` would start a text browser on top of our output."""
    return sys.platform == "darwin" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


@click.command("worker")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Make at most N calls at once for each piece of work.",
)
@click.option("--isolate", type=(int, int), hidden=True)
def worker_command(concurrency: int | None, isolate: tuple[int, int] | None) -> None:
    """Start one more worker, a process that runs trials.

    `kibitzer serve` already starts one. Give this the same settings and keys.
    """
    bootstrap.setup()
    if isolate:
        from experiments.runner.isolation import as_isolated_worker
        from experiments.runner.runner import work_on

        with stop_on_signals() as stop, as_isolated_worker():
            work_on(isolate[0], stop, capacity=1, only_trial=isolate[1])
        return

    from kibitzer_site.commands._worker import run_worker

    run_worker(concurrency)
