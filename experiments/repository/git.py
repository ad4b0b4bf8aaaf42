"""A commit of the user's repository, as a folder in which its program can run."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.errors import InputError

# What is built from the working tree's code must never stand in for the commit's.
BUILT = frozenset({"build", "dist", "target", "out", "bin", ".next", "__pycache__"})
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def top_folder(folder: Path) -> Path | None:
    """Of the repository that holds this folder."""
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def commit_of(top: Path, ref: str) -> str:
    try:
        return _git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").strip()
    except InputError as error:
        unknown = f"The repository in {top} has no commit {ref!r}. In a shallow clone, fetch that commit first."
        raise InputError(str(error) or unknown) from None


def has_file(top: Path, commit: str, name: Path) -> bool:
    return bool(_git(top, "ls-tree", commit, "--", name.as_posix()))


def check_out(top: Path, commit: str, folder: Path) -> bool:
    """The repository itself isn't touched. False if the folder is there already, and so may be in use."""
    if folder.exists():
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        tree, index = Path(scratch, "tree"), str(Path(scratch, "index"))
        (tree / ".git").mkdir(parents=True)  # Where a search for the top of the repository ends.
        _git(top, "read-tree", commit, GIT_INDEX_FILE=index)
        _git(top, "checkout-index", "--all", "--ignore-skip-worktree-bits", f"--prefix={tree}/", GIT_INDEX_FILE=index)
        for name in _surroundings(top):
            link = tree / name
            if link.parent.is_dir() and not os.path.lexists(link) and not folder.is_relative_to(top / name):
                link.symlink_to(top / name)
        tree.rename(folder)
    return True


def remove_checkout(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def python_projects(top: Path, folder: Path, near: Path) -> list[str]:
    """Where in a checkout the packages are that an editable install would take from the working tree.

    Projects may have packages of the same name, so those around the file `near` come first, innermost first.
    """
    names = _git(top, "ls-files", "-z", "--", *(f":(glob)**/{name}" for name in PROJECT_FILES)).split("\0")
    found = {(folder / name).parent for name in names if name}
    around = [place for place in (folder / near).parents if place in found]
    projects = around + sorted(found.difference(around))
    return [str(place) for project in projects for place in (project / "src", project) if place.is_dir()]


def _surroundings(top: Path) -> list[str]:
    """What a program needs and no commit has: its virtual environment, packages, .env files and ignored data."""
    listing = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    ignored, untracked = (_git(top, *listing, *more).split("\0")[:-1] for more in (["--ignored"], []))
    names = [name for name in ignored if not _is_built(top / name)]
    return [name.rstrip("/") for name in names + [name for name in untracked if _is_environment(top / name)]]


def _is_built(path: Path) -> bool:
    return path.name in BUILT or (path.is_file() and os.access(path, os.X_OK))


def _is_environment(path: Path) -> bool:
    return path.name == "node_modules" or path.name.startswith(".env") or (path / "pyvenv.cfg").exists()


def _git(top: Path, *arguments: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=top, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise InputError(f"git can't be run: {error.strerror}.") from None
    if done.returncode:
        raise InputError(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout)
