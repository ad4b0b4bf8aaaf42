import hashlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from experiments.digest import digest
from experiments.errors import InputError


def module_source(name: str) -> Path:
    """A module's file, or a package's folder."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(name)) and spec.has_location and spec.origin:
            return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    raise InputError(f"{name!r} is under `watch_modules`, but Kibitzer's Python has no such module.")


@cache
def source_digest(*paths: Path) -> str:
    """A digest of our own Python files and packages, wherever they are installed.

    Cached, since a process goes on running the code that it loaded.
    """
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return digest([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
