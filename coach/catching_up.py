"""What a report imports before it counts: the transcripts on this machine that are new or have grown."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from coach.importing import Import, folder_stamp
from coach.models import Project, Session, Source
from coach.readers.batches import EVERYWHERE
from coach.readers.loose import file_path
from experiments.errors import InputError


@dataclass
class CaughtUp:
    projects: list[Project]  # To report on.
    imported: dict[str, Any] | None  # The import's counts, if there was anything to read.
    left_out: int  # Transcripts of projects that the user has never asked for.


def clients_folders() -> list[Path]:
    """Where Claude Code and Codex keep their transcripts on this machine."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return list(filter(Path.is_dir, [claude / "projects", codex / "sessions", codex / "archived_sessions"]))


def catch_up(folder: Path | None) -> CaughtUp:
    """For the projects in a folder, or for all. The folder may hold their transcripts instead."""
    result, clients = Import(), clients_folders()
    within = f"{file_path(str(folder), '').rstrip('/')}/" if folder else ""
    wanted: tuple[str, ...] = (within,)
    if not folder and not _was_imported(clients):
        # The log may be a team's, so one that has projects already is given no others unasked.
        wanted = tuple(f"{project.folder}/" for project in _projects_in("")) or EVERYWHERE
    result.read_paths(clients, wanted, again=False)
    projects = _projects_in(within)
    if folder and folder.exists() and (not projects or _was_imported([folder])):
        found = result.read_paths([folder], again=False)
        projects = list({*projects, *_projects().filter(pk__in=found)})
    imported = None
    with suppress(InputError):  # There was no transcript to read.
        imported = result.finish()
    if folder and not projects:
        raise InputError(f"Found no session in {folder}. Name its transcripts with `kibitzer coach import PATH`.")
    return CaughtUp(projects, imported, 0 if folder else result.left_out)


def _was_imported(folders: list[Path]) -> bool:
    return Source.objects.filter(stamp__in=map(folder_stamp, folders)).exists()


def _projects() -> QuerySet[Project]:
    return Project.objects.filter(Exists(Session.objects.filter(project=OuterRef("pk"))), kind=Project.Kind.REAL)


def _projects_in(within: str) -> list[Project]:
    return [project for project in _projects() if f"{project.folder}/".startswith(within)]
