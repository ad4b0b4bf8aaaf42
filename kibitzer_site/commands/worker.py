import click

from kibitzer_site import bootstrap


@click.command("worker")
@click.option("--concurrency", type=click.IntRange(1, 1024), metavar="N", help="Its most calls at once for one run.")
@click.option("--alone", type=(int, int), hidden=True)
def command(concurrency: int | None, alone: tuple[int, int] | None) -> None:
    """Run one more worker."""
    bootstrap.setup()
    if alone:
        from experiments.runner.alone import as_lone_worker
        from experiments.runner.runner import work_on

        with as_lone_worker() as stop:
            work_on(alone[0], stop, capacity=1, only_trial=alone[1])
        return

    from kibitzer_site.commands._worker import run_worker

    run_worker(concurrency)
