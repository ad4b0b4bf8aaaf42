"""The private folder that holds the database, the secret key and the address where the site last listened."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from experiments.errors import InputError

DEFAULT_PORT = 8421
SECRET_FILES = {"secret-key", "kibitzer.sqlite3", "kibitzer.sqlite3-wal", "kibitzer.sqlite3-shm"}
OTHER_FILES = {"address", "migrate.lock", "static"}


def open_home() -> Path:
    home = Path(os.environ.get("KIBITZER_HOME") or user_data_path("kibitzer")).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Can't use {home} as the home folder (KIBITZER_HOME): {error.strerror}.") from error
    # A folder that already serves another purpose keeps its mode; our files in it are private by themselves.
    names = {path.name for path in home.iterdir()}
    if names <= SECRET_FILES | OTHER_FILES:
        _make_private(home)
    for name in names & SECRET_FILES:  # A copy or a restored cache may have come with another mode.
        _make_private(home / name)
    return home


def _make_private(path: Path) -> None:
    with suppress(FileNotFoundError):  # SQLite's side files come and go.
        if (mode := path.stat().st_mode) & 0o077:
            try:
                path.chmod(mode & 0o700)
            except PermissionError as error:
                raise InputError(f"Can't make {path} private (KIBITZER_HOME): it belongs to another user.") from error


def secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)  # Appears whole, and only for the first of several processes.
            except FileExistsError:
                return path.read_text().strip()
    return path.read_text().strip()


def database_file(home: Path) -> Path:
    path = home / "kibitzer.sqlite3"
    if not path.exists():
        path.touch(mode=0o600)  # SQLite gives its other files the same mode.
    return path


def last_address(home: Path) -> str:
    path = home / "address"
    return path.read_text() if path.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"


def remember_address(home: Path, url: str) -> None:
    write_whole(home / "address", url.encode())


def write_whole(path: Path, content: bytes) -> None:
    """Write so that another process sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    draft.replace(path)
