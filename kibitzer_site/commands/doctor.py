from collections.abc import Callable

import click

from kibitzer_site import bootstrap
from kibitzer_site.cli import PAUSED
from kibitzer_site.commands._output import json_option, report


@click.command("doctor")
@click.option("--model", metavar="SPEC", help="Also make one small call to this model.")
@json_option
def command(model: str | None, as_json: bool) -> None:
    """Check that Kibitzer can work on this machine.

    This tries the sandbox that confines models' code, the database, and the broker that carries tasks to workers.
    """
    from experiments.providers.registry import check_spec

    checks: dict[str, Callable[[], str]] = {"sandbox": _sandbox, "database": _database, "broker": _broker}
    if model:
        check_spec(model)
        checks["model"] = lambda: _model(model)
    results = {name: _attempt(check) for name, check in checks.items()}
    ok = all(passed for passed, _ in results.values())
    report(
        {"ok": ok} | {name: {"ok": passed, "detail": detail} for name, (passed, detail) in results.items()},
        "\n".join(f"{'ok' if passed else 'FAILED':6} {name}: {detail}" for name, (passed, detail) in results.items()),
        as_json,
    )
    raise click.exceptions.Exit(0 if ok else PAUSED)


def _attempt(check: Callable[[], str]) -> tuple[bool, str]:
    try:
        return True, check()
    except Exception as error:  # Whatever went wrong is the finding.
        return False, str(error) or type(error).__name__


def _sandbox() -> str:
    from experiments.sandbox import run_calls, status

    run_calls("", ["0"])  # Raises, with the cause, unless the sandbox has passed its self-check.
    return f"Correct code gets its results, confined by {status().detail}."


def _database() -> str:
    bootstrap.setup()
    from django.db import connection, transaction

    from experiments.models import Lease

    with transaction.atomic():
        Lease.objects.filter(pk=0).delete()
    return f"{connection.display_name}, {connection.settings_dict['NAME']}, is up to date and takes writes."


def _broker() -> str:
    from experiments.runner import broker

    if not broker.is_shared():
        return "None is set, and none is needed: each worker finds its work in the database."
    with broker.connect() as connection:
        return f"{connection.as_uri()} answers."


def _model(spec: str) -> str:
    from experiments.services.experiments import test_connection

    return test_connection(spec)
