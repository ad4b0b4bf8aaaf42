"""What the commands that run trials have in common."""

import functools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from experiments.errors import InputError
from experiments.verdicts import DEFAULT_MARGIN, REQUIREMENTS
from kibitzer_site import bootstrap
from kibitzer_site.cli import INTERRUPTED, PAUSED
from kibitzer_site.commands._output import describe, json_option, report, say

if TYPE_CHECKING:
    from experiments.models import Experiment, Work
    from experiments.pipelines.prompts import VersionSpec
    from experiments.services.estimate import Estimate
    from experiments.services.limits import Limits
    from experiments.services.loading import Purpose

FALLS_SHORT = 1
OPTIONS = [
    click.option(
        "--budget", type=float, metavar="USD", help="Pause before spending more than this many dollars.  [default: 10]"
    ),
    click.option("--max-trials", type=int, metavar="N", help="Pause after this many trials."),
    click.option(
        "--max-tokens",
        type=int,
        metavar="N",
        help="Pause before using more tokens than this.  [default: 2000000 if the model's price is unknown]",
    ),
    click.option("--concurrency", type=int, metavar="N", help="Make at most N model calls at once, over all workers."),
    click.option("--dry-run", is_flag=True, help="Estimate the trials and their cost, and run none."),
    click.option("--wait", is_flag=True, help="If the model's provider is unavailable, wait for it."),
    click.option("--detach", is_flag=True, help="Leave the work to `serve` or `worker`, and return at once."),
    json_option,
]


Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def require_options(default: str) -> Decorator:
    require = click.option(
        "--require",
        type=click.Choice(REQUIREMENTS),
        default=default,
        show_default=True,
        help="What the change must be shown to be. Choose no-worse for a cheaper model or a shorter prompt.",
    )
    margin = click.option(
        "--margin",
        type=float,
        metavar="M",
        help=f"The fall in score that no-worse must rule out. With one check, 0.05 is 5 points.  "
        f"[default: {DEFAULT_MARGIN}]",
    )
    return lambda command: require(margin(command))


def comparison_options(require: str) -> Decorator:
    options = [
        click.option(
            "--seeds", type=int, metavar="N", help="Run each problem exactly N times, not as often as needed."
        ),
        require_options(require),
        click.option(
            "--summary",
            type=click.Path(dir_okay=False, path_type=Path),
            callback=_summary_path,
            metavar="FILE.md",
            help="Also write the verdict to this file, for a pull request.",
        ),
    ]
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


def _summary_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> str:
    if path and not path.absolute().parent.is_dir():
        raise InputError(f"The summary can't be written: there is no folder {path.parent}.")
    if path and path.is_file():  # If this command fails, an earlier one's pass must not stand for it.
        path.write_text("### Kibitzer: not measured\n\nThe command's own output says why.\n", encoding="utf-8")
    return str(path.absolute()) if path else ""


@dataclass(frozen=True)
class WorkOptions:
    budget: float | None
    max_trials: int | None
    max_tokens: int | None
    concurrency: int | None
    dry_run: bool
    wait: bool
    detach: bool
    as_json: bool

    @property
    def limits(self) -> "Limits":
        from experiments.services.limits import Limits

        return Limits(
            self.budget, self.max_trials, self.max_tokens, self.concurrency, from_this_environment=not self.detach
        )


def runs_trials(function: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and hands them to the command as `options`."""

    @functools.wraps(function)
    def command(**given: Any) -> None:
        options = WorkOptions(**{field.name: given.pop(field.name) for field in fields(WorkOptions)})
        bootstrap.setup()
        with undone() if options.dry_run else nullcontext():
            function(options=options, **given)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(OPTIONS), command)


@contextmanager
def undone() -> Iterator[None]:
    """A dry run loads the files as a real one would, to estimate from them, and then keeps nothing."""
    from django.db import transaction

    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def load_experiment(name: str, purpose: "Purpose" = "run") -> "Experiment":
    """With any change to the user's files loaded, so that a verdict is never about yesterday's cases."""
    from experiments.services.experiments import get_experiment
    from experiments.services.loading import files_changed, reload

    experiment = get_experiment(name)
    if not files_changed(experiment):
        return experiment
    from experiments.access.roles import local_owner
    from experiments.services.model_settings import correct_as_in_file

    for note in correct_as_in_file(experiment, local_owner()) + reload(experiment, purpose=purpose):
        say(note, err=True)
    return get_experiment(name)


def run_comparison(
    experiment: "Experiment",
    sides: tuple["VersionSpec", "VersionSpec"],
    policy: tuple[int | None, str, float | None],
    options: WorkOptions,
    facts: dict[str, Any],
    **work_options: Any,
) -> None:
    """`policy` is the seeds, what is required and the margin. `facts` go into the JSON."""
    from experiments.services.estimate import estimate_verdict
    from experiments.services.start import check_comparison, checked_policy, compare

    before, after = sides
    check_comparison(experiment, before, after)
    announce(estimate_verdict(experiment, after, before, checked_policy(experiment, *policy)), options, **facts)
    see_through(compare(experiment, before, after, options.limits, *policy, **work_options).work, options, **facts)


def announce(estimate: "Estimate", options: WorkOptions, **facts: Any) -> None:
    """Ends the command on a dry run."""
    limits = options.limits
    if options.dry_run:
        say("This is a dry run: it estimates from your files as they are, and keeps nothing.", err=True)
        if estimate.unpriced and limits.budget is not None and limits.max_tokens is None:
            raise InputError(f"The ${limits.budget:g} budget can't be kept. {estimate.sentence}")
        report(asdict(estimate) | limits.given() | facts, estimate.sentence, options.as_json)
        raise click.exceptions.Exit
    say(estimate.sentence, err=True)


def see_through(work: "Work", options: WorkOptions, **facts: Any) -> None:
    outcome, status = carry_out(work, options)
    report(outcome | facts, describe(outcome), options.as_json)
    raise click.exceptions.Exit(status)


def carry_out(work: "Work", options: WorkOptions) -> tuple[dict[str, Any], int]:
    """Returns the outcome and the exit status."""
    from experiments.runner.foreground import finish
    from experiments.runner.webhook import watching
    from experiments.services.control import pause
    from experiments.services.outcomes import outcome
    from kibitzer_site.commands._progress import progress

    if options.detach:
        return outcome(work), 0
    with watching(), stop_on_signals() as stop, progress(work) as warned:
        work = finish(work, wait=options.wait, stop=stop)
        if stop.is_set() and not work.is_over:
            # Otherwise a running `serve` would go on spending.
            work = pause(work, "Interrupted.")
    result = outcome(work)
    if warned.is_set() and not options.as_json:
        result["estimate_note"] = ""
    if path := work.options.get("summary"):
        _write_summary(work, path)
    if work.state == work.State.PAUSED:
        say(f"Paused: {work.message}\n{_how_to_go_on(work)}", err=True)
        return result, INTERRUPTED if stop.is_set() else PAUSED
    work.awaited = False
    work.save(update_fields=["awaited"])
    return result, 0 if work.state == work.State.FINISHED and result.get("passed", True) else FALLS_SHORT


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _how_to_go_on(work: "Work") -> str:
    if work.pause == work.Pause.LIMIT:
        return (
            "Nothing is lost. To go on, run `kibitzer resume` with a higher --budget, --max-tokens or --max-trials. "
            "The new limit is a total, which includes what has been used."
        )
    if work.resume_at:
        return (
            "Nothing is lost. Go on with `kibitzer resume`. If you add --wait, or if `kibitzer serve` is running with "
            "the same keys and addresses, the work goes on by itself at "
            f"{work.resume_at.astimezone():%Y-%m-%d %H:%M:%S %Z}."
        )
    return "Nothing is lost. Go on with `kibitzer resume`."


def _write_summary(work: "Work", path: str) -> None:
    from experiments.services.outcomes import iteration_of
    from experiments.services.pull_request import markdown_summary

    Path(path).write_text(markdown_summary(iteration_of(work)), encoding="utf-8")
