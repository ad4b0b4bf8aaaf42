"""Django's settings for the two databases that we support."""

from pathlib import Path
from typing import Any

from experiments.errors import InputError


def sqlite(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(path),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that turns into a write fails at once instead of waiting its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=67108864",
        },
    }


def postgresql(url: str) -> dict[str, Any]:
    from environ import Env

    if not url.startswith(("postgres://", "postgresql://")):
        raise InputError("KIBITZER_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME.")
    try:
        config: dict[str, Any] = Env.db_url_config(url)
    except ValueError as error:
        raise InputError("KIBITZER_DATABASE_URL can't be read. Percent-encode signs in the password.") from error
    if not config.get("NAME"):
        raise InputError("KIBITZER_DATABASE_URL names no database: add /NAME after the host.")
    pool = {"min_size": 1, "max_size": 16, "timeout": 10}
    options = {"connect_timeout": 5, **config.get("OPTIONS", {}), "pool": pool}
    return {**config, "CONN_HEALTH_CHECKS": True, "OPTIONS": options}
