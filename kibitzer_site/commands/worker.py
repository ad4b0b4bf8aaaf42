import click

from kibitzer_site import bootstrap


@click.command("worker")
@click.option("--concurrency", type=click.IntRange(1, 1024), metavar="N", help="Its most calls at once for one run.")
@click.option("--isolate", type=(int, int), hidden=True)
def command(concurrency: int | None, isolate: tuple[int, int] | None) -> None:
    """Run one more worker."""
    bootstrap.setup()
    if isolate:
        from experiments.runner.isolation import as_isolated_worker
        from experiments.runner.runner import work_on

        with as_isolated_worker() as stop:
            work_on(isolate[0], stop, capacity=1, only_trial=isolate[1])
        return

    from kibitzer_site.commands._worker import run_worker

    run_worker(concurrency)
