"""Excel workbooks, with each cell as the text that a person typed into it."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.problems.csv_header import TITLE_ROWS, sheet_header
from experiments.problems.csv_rows import table_rows
from experiments.problems.rows import MAX_COLUMNS, Row, column_key, within_limit
from experiments.problems.text import MEGABYTE, unix_lines

DAMAGED = 'it is damaged, has a password or is of another kind. Save it again as .xlsx or "CSV UTF-8"'
Records = list[tuple[int, list[str]]]  # Rows that aren't blank, each with its number.


def sheet_rows(path: Path, name: str, limit: int, meanings: Mapping[str, str]) -> list[Row]:
    with _workbook(path, name, limit, results=True) as book:
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheets = {sheet.title: found for sheet in shown if (found := within_limit(_records(sheet, name), name))}
    title = _sheet_of_cases(sheets, name, meanings)
    records = sheets[title]
    width = max(len(cells) for _, cells in records)
    records = [(number, cells + [""] * (width - len(cells))) for number, cells in records]
    if any("" in cells for _, cells in records):
        _check_formulas(path, name, limit, title)
    header = sheet_header([(number - 1, cells) for number, cells in records], name, meanings)
    return table_rows((record for record in records if record[0] > header.index), header, name)


@contextmanager
def _workbook(path: Path, name: str, limit: int, *, results: bool) -> Iterator[Any]:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > limit:
                raise InputError(f"{name} is larger than the limit of {limit // MEGABYTE} MB, once unpacked.")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=results)) as book:
                yield book
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in as many ways as it has parts.
        cause = getattr(error, "strerror", None) or DAMAGED
        raise InputError(f"{name} can't be read: {cause}.") from None


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Many programs declare a wrong size, and the rest would be left out.
    yield from sheet.iter_rows()


def _records(sheet: Any, name: str) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(_cells(sheet), 1):
        cells = [_text(cell, name) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{name}, row {number}: there are more than the limit of {MAX_COLUMNS:,} columns.")
        if cells:
            yield number, cells


def _text(cell: Any, name: str) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        raise InputError(f"{name}, cell {cell.coordinate}: it holds the error {value}.")
    if value is None or isinstance(value, str):
        return unix_lines(unescape(value or ""))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return str(value)
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    digits = str(value) if isinstance(value, int) else f"{value:.15g}"
    return digits.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else digits


def _sheet_of_cases(sheets: Mapping[str, Records], name: str, meanings: Mapping[str, str]) -> str:
    def has_answers(records: Records) -> bool:
        keys = {column_key(cell) for _, cells in records[:TITLE_ROWS] for cell in cells}
        return any(meanings.get(key, key) == "expected" for key in keys)

    titles = [title for title, records in sheets.items() if has_answers(records)] or list(sheets)
    if not titles:
        raise InputError(f"{name} is empty.")
    if len(titles) > 1:
        raise InputError(
            f"{name} has several sheets that could hold the cases ({', '.join(map(repr, titles))}). "
            "Put the cases on one sheet, or hide the others."
        )
    return titles[0]


def _check_formulas(path: Path, name: str, limit: int, title: str) -> None:
    """A program that writes a formula seldom writes its result, and the cell would be read as empty."""
    with _workbook(path, name, limit, results=True) as results, _workbook(path, name, limit, results=False) as typed:
        for rows in zip(_cells(results[title]), _cells(typed[title]), strict=True):
            for result, cell in zip(*rows, strict=True):
                if cell.data_type == "f" and result.value is None and result.data_type == "n":
                    raise InputError(
                        f"{name}, cell {cell.coordinate}: its formula was saved without a result. "
                        "Open the file in a spreadsheet program and save it again."
                    )
