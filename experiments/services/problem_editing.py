"""Problems that arrive from a form or the API, and so haven't been through a file reader's checks."""

from pathlib import Path
from tempfile import NamedTemporaryFile

from django.core.files.uploadedfile import UploadedFile

from experiments.errors import InputError
from experiments.models import Problem, ProblemSet
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.problems.rows import Row
from experiments.problems.schema import Table, validated
from experiments.services.problems import Imported, import_problems, save_problem


class FunctionData(Table):
    reference: str
    inputs: list[str]
    rivals: list[str] = []
    function: str = ""
    preamble: str = ""


def check_and_save(problem_set: ProblemSet, spec: ProblemSpec) -> Problem:
    """Call it outside a transaction: the sandbox may take seconds. Each line of the error is one fault."""
    if problem_set.kind == "functions":
        validated(FunctionData, spec.data)
        if found := _faults(spec):
            raise InputError("\n".join(found))
    elif not spec.data or any(column == "split" or column != column.lower() for column in spec.data):
        raise InputError("A case needs columns, named in lower case. `split` is not one of them.")
    return save_problem(problem_set, spec)


def _faults(spec: ProblemSpec) -> list[str]:
    from experiments.problems.validation import faults
    from experiments.sandbox import SandboxError

    try:
        return faults(spec)
    except SandboxError as error:
        return [f"The reference can't be run here: {error}"]


def read_upload(file: UploadedFile, keep_examples: bool = False, columns: Columns | None = None) -> ProblemFile:
    from experiments.problems.files import read_problems
    from experiments.sandbox import SandboxError

    with NamedTemporaryFile() as copy:
        copy.writelines(file.chunks())
        copy.flush()
        try:
            return read_problems(Path(copy.name), name=file.name, keep_examples=keep_examples, columns=columns)
        except SandboxError as error:
            raise InputError(f"The references can't be run here: {error}") from error


def with_answers_named(problem_set: ProblemSet, columns: Columns) -> ProblemFile | None:
    """The stored cases as if their file had been read with these columns. None if they have their answers."""
    from experiments.problems.cases import cases_from

    revisions = problem_set.current_revisions()
    if revisions.filter(data__has_key="expected").exists():
        return None
    stored = revisions.values_list("problem__name", "data", "split")
    rows = [Row(f"case {name}", data | {"split": split}) for name, data, split in stored]
    return cases_from(rows, problem_set.name, columns)


def import_upload(
    set_name: str, file: UploadedFile, keep_examples: bool = False, columns: Columns | None = None
) -> Imported:
    return import_problems(set_name, read_upload(file, keep_examples, columns))
