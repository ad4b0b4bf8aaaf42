"""CSV as spreadsheets save it and as people type it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from experiments.errors import InputError
from experiments.problems.csv_header import Header, find_header
from experiments.problems.rows import MAX_COLUMNS, Row, column_key, within_limit

MAY_BE_LEFT_OFF = frozenset({"", "category", "split"})
TOTALS = re.compile(r"(grand )?totals?:?[\d\s.,$€£%-]*", re.IGNORECASE)


def csv_rows(text: str, name: str, meanings: Mapping[str, str]) -> list[Row]:
    csv.field_size_limit(2**31 - 1)  # The file's size is limited already, and a cell may hold a whole document.
    lines = io.StringIO(text).readlines()
    header = find_header(lines, name, meanings)
    return table_rows(_records(lines, header, name), header, name)


def table_rows(records: Iterator[tuple[int, list[str]]], header: Header, name: str) -> list[Row]:
    """`records` starts with the header."""
    unit = "line" if header.separator else "row"
    header_line, titles = next(records)
    columns = _columns(titles, f"{name}, {unit} {header_line}")
    # Files that were joined repeat their header.
    body = [(line, cells) for line, cells in within_limit(records, name) if cells != titles]
    has_row_numbers = not columns[0] and all(cells[0].isdigit() for _, cells in body)  # As pandas writes them.
    unnamed = [position for position, column in enumerate(columns) if not column][has_row_numbers:]
    rows = []
    for line, cells in body:
        if "".join(cells[len(columns) :]).strip() or not MAY_BE_LEFT_OFF.issuperset(columns[len(cells) :]):
            advice = f" A value that holds {header.separator!r} or a line break needs double quotes around it."
            raise InputError(
                f"{name}, {unit} {line}: the header on {unit} {header_line} has {len(columns)} columns, but this row "
                f"has {len(cells)}.{advice if header.separator else ''}"
            )
        cells += [""] * (len(columns) - len(cells))
        for position in unnamed:
            if cells[position].strip():
                raise InputError(f"{name}, {unit} {line}: column {position + 1} has a value but no name in the header.")
        rows.append(Row(f"{unit} {line}", {key: cell for key, cell in zip(columns, cells, strict=False) if key}))
    if rows and "" in (last := rows[-1].columns.values()) and TOTALS.fullmatch(" ".join(last).strip()):
        raise InputError(f"{name}, {rows[-1].place}: this looks like a row of totals. Remove it, or give it an id.")
    return rows


def _records(lines: Sequence[str], header: Header, name: str) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows that aren't blank, each with the number of its first line."""
    # Spaces after a separator belong to the value, unless the header shows them to be the writer's habit.
    is_spaced = all(part.startswith(" ") for part in lines[header.index].split(header.separator)[1:] or [""])
    reader = csv.reader(
        islice(lines, header.index, None), delimiter=header.separator, skipinitialspace=is_spaced, strict=True
    )
    line = header.index + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = header.index + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a value opens with a double quote but doesn't end with one. "
            'Put quotes around the whole value, and write each quote inside it twice ("").'
        ) from None


def _columns(titles: list[str], place: str) -> list[str]:
    columns = [column_key(title) for title in titles]
    while not columns[-1]:
        columns.pop()
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{place}: there are more than the limit of {MAX_COLUMNS:,} columns.")
    for column, count in Counter(columns).items():
        if column and count > 1:
            raise InputError(f"{place}: {count} columns are named {column!r}. Give each its own name.")
    return columns
