import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._work import stop_on_signals


@click.command("worker")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Make at most N calls at once for each piece of work.",
)
@click.option("--isolate", type=(int, int), hidden=True)
def command(concurrency: int | None, isolate: tuple[int, int] | None) -> None:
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
