"""Find a table's separator and its header, below whatever title it has."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from experiments.errors import InputError
from experiments.problems.rows import MEANINGFUL_COLUMNS, column_key

SEPARATORS = ",;\t|"
SAMPLE_ROWS = 200
TITLE_ROWS = 20
LIKE_A_NAME = re.compile(r"[^\W\d][\w ()./-]{0,60}")

Sample = list[tuple[int, list[str]]]  # Rows that aren't blank, each with the index of its first line.


@dataclass(frozen=True)
class Header:
    separator: str  # Empty for a sheet.
    index: int  # Of its first line.
    rank: tuple[bool, bool, int] = (False, False, 0)  # Has a column with meaning; the rows fit it; how early it is.
    rival: int | None = None  # A later line that could as well be the header.


def find_header(lines: Sequence[str], name: str, meanings: Mapping[str, str]) -> Header:
    """`meanings` has those of the columns that `[columns]` names."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE) if lines else None
    separators, start = (declared[1], 1) if declared else (SEPARATORS, 0)
    samples = {separator: _sample(lines, start, separator) for separator in separators}
    return _best_header(samples, name, meanings, "line")


def sheet_header(rows: Sample, name: str, meanings: Mapping[str, str]) -> Header:
    return _best_header({"": rows[:SAMPLE_ROWS]}, name, meanings, "row")


def _best_header(samples: dict[str, Sample], name: str, meanings: Mapping[str, str], unit: str) -> Header:
    found = [header for separator, sample in samples.items() if (header := _wide_header(separator, sample, meanings))]
    header = max(found, key=lambda header: header.rank) if found else _lone_header(samples, name)
    if header.rival is not None:
        raise InputError(
            f"{name}, {unit} {header.rival + 1}: either this {unit} or {unit} {header.index + 1} could be the header. "
            f"Make the header the first {unit}, with the cases right below it, or give it an id column."
        )
    return header


def _sample(lines: Sequence[str], start: int, separator: str) -> Sample:
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True)
    sample: Sample = []
    index = start
    for cells in reader:
        if "".join(cells).strip():
            sample.append((index, cells))
            if len(sample) == SAMPLE_ROWS:
                break
        index = start + reader.line_num
    return sample


def _wide_header(separator: str, sample: Sample, meanings: Mapping[str, str]) -> Header | None:
    """The header, if this separator makes a table of two columns or more."""
    names = [[meanings.get(key, key) for key in map(column_key, cells) if key] for _, cells in sample[:TITLE_ROWS]]
    wide = [position for position, row in enumerate(names) if len(row) > 1]
    if not wide:
        return None
    first = wide[0]
    position = next((position for position in wide if MEANINGFUL_COLUMNS.intersection(names[position])), first)
    rival = None
    if position > first:
        above, cells_above = sample[position - 1]
        follows_a_gap = sample[position][0] > above + 1 + "".join(cells_above).count("\n")
        is_set_apart = follows_a_gap and position == wide[1] and "expected" in names[position]
        if not is_set_apart and len(names[position]) <= max(map(len, names[:position])):
            # No title is as wide as its table, so this may be a case with a value such as "id".
            rival = sample[position][0] if "expected" in names[position] else None
            position = first
    index, cells = sample[position]
    below = sample[position + 1 :]
    has_meaning = bool(MEANINGFUL_COLUMNS.intersection(names[position]))
    fits = all(len(row) == len(cells) for _, row in below)
    if position and not has_meaning:
        # What seems a title may be the header of one column whose values hold this separator.
        is_padded = len(sample[0][1]) == len(cells)
        if not (below and fits and (is_padded or all(map(LIKE_A_NAME.fullmatch, names[position])))):
            return None
    return Header(separator, index, (has_meaning, fits, -index), rival)


def _lone_header(samples: dict[str, Sample], name: str) -> Header:
    """The header of a table of one column, where only a blank line could tell a title from a header."""
    separator = max(samples, key=lambda separator: len(samples[separator][0][1]) if samples[separator] else 0)
    sample = samples[separator]
    if not sample:
        raise InputError(f"{name} is empty.")
    first = sample[0][0]
    return Header(separator, first, rival=sample[1][0] if len(sample) > 1 and sample[1][0] > first + 1 else None)
