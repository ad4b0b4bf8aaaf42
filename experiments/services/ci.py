"""`kibitzer ci`: the working tree against a commit. Both are measured on the working tree's cases and checks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings
from django.db import transaction

from experiments.digest import digest
from experiments.errors import InputError
from experiments.models import Experiment, Iteration, ProblemSet, Work
from experiments.models.versions import is_simulated_spec
from experiments.pipelines.experiment_file import ExperimentFile, read_experiment_file
from experiments.pipelines.layout import differences
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import Checkout, find_kind, pipeline_for
from experiments.problems.text import located
from experiments.repository import git
from experiments.repository.edits import Files
from experiments.services.experiments import current_problems, get_experiment
from experiments.services.loading import create_from_file, reload
from experiments.services.problems import BUILTIN


@dataclass(frozen=True)
class WorkingTreeChange:
    experiment: Experiment
    before: VersionSpec
    after: VersionSpec
    notes: list[str]  # For the summary: what the two versions don't show.

    @property
    def is_empty(self) -> bool:
        return self.before == self.after


@contextmanager
def change_since(path: Path, ref: str) -> Iterator[WorkingTreeChange]:
    """The commit is checked out for as long as this lasts, or as work that needs it is unfinished."""
    path = path.resolve()
    head, top = read_experiment_file(path), git.top_folder(path.parent)
    if top is None:
        raise InputError(f"{path} is not in a git repository, so there is no commit to compare it with.")
    commit, name = git.commit_of(top, ref), path.relative_to(top)
    folder = Path(settings.KIBITZER_HOME).resolve() / "checkouts" / digest([commit, str(path), path.read_text("utf-8")])
    try:
        notes = [f"The working tree is compared with commit {commit[:10]}."]
        base = _read_base(top, commit, name, folder, notes)
        experiment = _experiment_for(path, name, head)
        with located(f"In commit {commit[:10]}"):
            before = _version_before(experiment, head, base, git.python_projects(top, folder, name), notes)
        yield WorkingTreeChange(experiment, before, head.version, notes)
    finally:
        waiting = Iteration.objects.filter(work__in=Work.objects.unfinished().filter(kind=Work.Kind.COMPARE))
        if not any(folder.name in iteration.parent.spec.checkout for iteration in waiting.select_related("parent")):
            git.remove_checkout(folder)


def _read_base(top: Path, commit: str, name: Path, folder: Path, notes: list[str]) -> ExperimentFile | None:
    """None if the commit is from before there were any prompts."""
    is_new = not git.has_file(top, commit, name)
    if git.check_out(top, commit, folder):
        files = Files()
        text = files[(top if is_new else folder) / name] or ""
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        # A full path into the repository would lead back to the working tree.
        (folder / name).write_bytes(text.replace(f"{top}/", f"{folder}/").encode())
    try:
        base = read_experiment_file(folder / name)
    except InputError as error:
        if not is_new:
            raise InputError(f"In commit {commit[:10]}: {str(error).replace(f'{folder}/', '')}") from None
        notes.append(f"That commit has neither {name} nor its prompts, so there is nothing to compare yet.")
        return None
    if is_new:
        notes.append(f"That commit has no {name}, so both sides use the working tree's models and settings.")
    return base


def _experiment_for(path: Path, name: Path, head: ExperimentFile) -> Experiment:
    """One of its own for each file, so that it finds its trials again and disturbs nobody's reviews."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", name.with_suffix("").as_posix()).strip("-")[-80:]
    apart = [name.as_posix(), head.kind, head.problems is None, is_simulated_spec(head.version)]
    own_name = f"ci-{words}-{digest(apart)[:6]}"
    if Experiment.objects.filter(name=own_name).exists():
        reload(get_experiment(own_name), path, purpose="follow")
    else:
        with transaction.atomic():
            create_from_file(own_name, path)
            # Nobody reviews in it, so it stays off the lists.
            ProblemSet.objects.filter(experiments__name=own_name).exclude(name=BUILTIN).update(archived=True)
            Experiment.objects.filter(name=own_name).update(archived=True)
    return get_experiment(own_name)


def _version_before(
    experiment: Experiment, head: ExperimentFile, base: ExperimentFile | None, python_path: list[str], notes: list[str]
) -> VersionSpec:
    if base is None:
        return head.version
    if base.kind != head.kind:
        raise InputError(f"the pipeline is {base.kind}, and now it is {head.kind}. The two can't be compared.")
    has_edits = bool(differences(base.version, head.version))
    if not find_kind(base.kind).runs_a_program:
        experiment.pipeline.check(base.version, current_problems(experiment))
        return base.version if has_edits else head.version
    # Even the same program runs in the checkout, since it may read its prompts from the files by itself.
    own_settings = base.settings | {"python_path": python_path, "metrics": head.settings["metrics"]}
    pipeline = pipeline_for(Checkout(base.kind, own_settings, "").as_text(), experiment.pipeline)
    pipeline.check(base.version, current_problems(experiment))
    identity = pipeline.identity()
    if identity != experiment.pipeline.identity():
        notes.append("The program has changed, so each side runs its own.")
    elif not has_edits:
        return head.version
    return replace(base.version, checkout=Checkout(base.kind, own_settings, identity).as_text())
