import hashlib
from functools import cache
from pathlib import Path

from experiments.digest import digest


@cache
def source_digest(*paths: Path) -> str:
    """A digest of our own Python files and packages, wherever they are installed.

    Cached, since a process goes on running the code that it loaded.
    """
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return digest([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
