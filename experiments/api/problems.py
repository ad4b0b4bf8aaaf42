from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile
from ninja.pagination import paginate
from pydantic import JsonValue

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Body, Id, NameOrArchivedIn, Seen, narrowed
from experiments.models import Problem, ProblemRevision, ProblemSet
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemSpec, SetKind, Split
from experiments.services import housekeeping, problem_editing
from experiments.services.experiments import get_problem_set
from experiments.services.importing import LISTED, ImportReport, import_file
from experiments.services.problems import set_retired
from experiments.services.uploads import Held

router = Router(tags=["problems"], auth=api_auth.viewer)


class SetOut(Seen):
    name: str
    kind: SetKind
    archived: bool
    created_at: datetime


class RevisionOut(Schema):
    number: int
    category: str
    split: Split
    data: dict[str, Any]


class ProblemOut(Seen):
    id: int
    problem_set: str = Field(validation_alias="problem_set.name")
    name: str
    retired: bool
    critical: bool
    revision: RevisionOut


class ProblemIn(Body):
    problem_set: str
    name: str
    data: dict[str, JsonValue] = Field(description="`reference`, `inputs` and `rivals`, or a case's columns.")
    category: str = ""
    split: Split | None = None
    critical: bool | None = None


class RetiredIn(Body):
    retired: bool


class ColumnsIn(Schema):
    expected: str = Field("", description="The file's column of right answers.")
    pattern: str = Field("", description="A regular expression whose first group is the answer in that column.")
    id: str = ""
    category: str = ""
    split: str = ""
    messages: str = ""


class SkippedOut(Schema):
    name: str
    reason: str


class DifferenceOut(Schema):
    problem: str
    column: str
    before: str | None
    after: str | None


class ImportedOut(Schema):
    imported: int
    added: int
    changed: int
    skipped: list[SkippedOut]
    dry_run: bool
    experiments: list[str] = Field(description="Those that use the set.")
    made_stale: int = Field(description="Iterations that awaited a decision.")
    new: list[str] = Field(description=f"The first {LISTED} that are added.")
    differences: list[DifferenceOut] = Field(description=f"The first {LISTED} values that change.")


def _problems() -> QuerySet[Problem]:
    return Problem.objects.select_related("problem_set", "revision")


@router.get("/problem-sets", response=list[SetOut])
@paginate
def list_problem_sets(request: SignedInRequest, archived: bool = False) -> QuerySet[ProblemSet]:
    return ProblemSet.objects.filter(archived=archived).order_by("name")


@router.post("/problem-sets", response=ImportedOut, auth=api_auth.admin)
def import_problems(
    request: SignedInRequest,
    name: Form[str],
    file: File[UploadedFile],
    columns: Form[ColumnsIn],
    keep_examples: Form[bool] = False,
    replace_rows: Form[bool] = False,
    dry_run: Form[bool] = False,
) -> ImportReport:
    """Adds or updates a set from any file that `kibitzer problems import` takes, with the same options."""
    held = Held.of(file)
    try:
        problems = held.read(keep_examples, Columns.from_fields(**columns.dict()))
    finally:
        held.discard()
    return import_file(name, problems, replace_rows=replace_rows, dry_run=dry_run)


@router.patch("/problem-sets/{path:name}", response=SetOut, auth=api_auth.admin)
def rename_or_archive_set(request: SignedInRequest, name: str, body: NameOrArchivedIn) -> ProblemSet:
    problem_set = get_object_or_404(ProblemSet, name=name)
    housekeeping.change(problem_set, name=body.name, archived=body.archived)
    return problem_set


@router.delete("/problem-sets/{path:name}", response={204: None}, auth=api_auth.admin)
def delete_set(request: SignedInRequest, name: str) -> Any:
    """For good, with its problems. It is refused while an experiment uses the set."""
    housekeeping.delete(get_object_or_404(ProblemSet, name=name))
    return Status(204, None)


@router.get("/problems", response=list[ProblemOut])
@paginate
def list_problems(
    request: SignedInRequest,
    problem_set: str | None = None,
    name: str | None = None,
    category: str | None = None,
    split: Split | None = None,
    retired: bool | None = None,
) -> QuerySet[Problem]:
    problems = narrowed(_problems(), problem_set__name=problem_set, name=name, retired=retired)
    return narrowed(problems, revision__category=category, revision__split=split).order_by("id")


@router.post("/problems", response=ProblemOut, auth=api_auth.admin)
def save_problem(request: SignedInRequest, body: ProblemIn) -> Problem:
    """Adds a problem, or makes a new revision of the one with that name. A reference is first run in the sandbox."""
    spec = ProblemSpec(body.name, body.data, body.category, body.split, body.critical)
    return problem_editing.check_and_save(get_problem_set(body.problem_set), spec)


@router.get("/problems/{problem_id}", response=ProblemOut)
def get_problem(request: SignedInRequest, problem_id: Id) -> Problem:
    return get_object_or_404(_problems(), pk=problem_id)


@router.patch("/problems/{problem_id}", response=ProblemOut, auth=api_auth.admin)
def retire_or_restore(request: SignedInRequest, problem_id: Id, body: RetiredIn) -> Problem:
    set_retired([get_object_or_404(Problem, pk=problem_id)], body.retired)
    return _problems().get(pk=problem_id)


@router.get("/problems/{problem_id}/revisions", response=list[RevisionOut])
@paginate
def list_revisions(request: SignedInRequest, problem_id: Id) -> QuerySet[ProblemRevision]:
    return get_object_or_404(Problem, pk=problem_id).revisions.order_by("number")
