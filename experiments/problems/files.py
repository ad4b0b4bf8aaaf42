"""Read any file of problems that Kibitzer takes."""

from pathlib import Path, PurePath

from experiments.errors import InputError
from experiments.problems.cases import cases_from
from experiments.problems.columns import Columns
from experiments.problems.csv_rows import csv_rows
from experiments.problems.function_sets import read_function_set
from experiments.problems.humaneval import humaneval_problems, is_humaneval
from experiments.problems.json_rows import json_rows
from experiments.problems.mbpp import is_mbpp, mbpp_problems
from experiments.problems.problem import ProblemFile
from experiments.problems.sheets import sheet_rows
from experiments.problems.text import MEGABYTE, read_text

MAX_BYTES = 200 * MEGABYTE


def read_problems(
    path: Path, *, name: str | None = None, keep_examples: bool = False, columns: Columns | None = None
) -> ProblemFile:
    """`name` is the file's own name where `path` is a copy of it, as with an upload. Its ending gives the format."""
    name = name or path.name
    file = _read(path, name, keep_examples, columns or Columns())
    if not file.problems:
        reasons = "".join(f"\n{skipped.name}: {skipped.reason}" for skipped in file.skipped[:10])
        raise InputError(f"{name} has no problems that can be used.{reasons}")
    return file


def _read(path: Path, name: str, keep_examples: bool, columns: Columns) -> ProblemFile:
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if suffix == ".toml":
        if columns.parts:
            raise InputError(f"{name} holds functions, which have no columns to name.")
        return read_function_set(path, name)
    if suffix in (".csv", ".tsv", ".txt"):
        rows = csv_rows(read_text(path, name, MAX_BYTES), name, columns.meanings)
    elif suffix in (".xlsx", ".xlsm"):
        rows = sheet_rows(path, name, MAX_BYTES, columns.meanings)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        rows = json_rows(read_text(path, name, MAX_BYTES), name, is_lines=suffix != ".json")
        records = [] if columns.parts else [row.columns for row in rows]
        if records and is_humaneval(records):
            return humaneval_problems(records, keep_examples=keep_examples)
        if records and is_mbpp(records):
            return mbpp_problems(records)
    else:
        raise InputError(
            f"{name} is not a kind of file that can be read. The name must end in .csv, .tsv, .xlsx, .json, .jsonl "
            'or .toml; save any other spreadsheet as .xlsx or "CSV UTF-8".'
        )
    return cases_from(rows, name, columns)
