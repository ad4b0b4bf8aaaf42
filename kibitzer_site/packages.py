from importlib.util import find_spec
from pathlib import Path


def package_folder(name: str) -> Path:
    """Where an installed package keeps its files, found without paying for its import."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name)
    return Path(spec.origin).parent
