"""Importing cases and exporting trials, at a usual size and at ten times that."""

import openpyxl

from tests.bench._harness import UNLIMITED, TimedModel, fresh_lab, ours

IN_PROPORTION = 12


def measure(large):
    usual = 10_000 if large else 1000
    small, big = (transfers(size) for size in (usual, 10 * usual))
    rows = []
    for what in small:
        a, b = small[what], big[what]
        measured = f"{a.seconds:.1f} s, {a.megabytes:.0f} MB; {b.seconds:.1f} s, {b.megabytes:.0f} MB"
        met = b.seconds <= IN_PROPORTION * a.seconds
        if what.startswith("export"):
            target, met = "in proportion, memory flat", met and b.megabytes < 1.25 * a.megabytes
        else:
            target, met = "in proportion, 10,000 in 5 s", met and (a if large else b).seconds < 5
        rows.append((f"{what}, {usual:,} and {10 * usual:,} rows", measured, target, met))
    return rows


def transfers(size):
    with TimedModel(0) as mock, fresh_lab(mock) as lab:
        lab.quiz("quiz", size)
        ours(f"run quiz --seeds 1 --concurrency 64 {UNLIMITED}", lab)
        workbook = openpyxl.Workbook(write_only=True)  # A child's peak memory starts at that of this process.
        sheet = workbook.create_sheet()
        sheet.append(["question", "target"])
        for number in range(size):
            sheet.append([f"Question {number}?", f"So: {number}"])
        workbook.save(lab.folder / "quiz.xlsx")
        return {
            "import of an Excel sheet with its own column names": ours(
                "problems import quiz.xlsx --set sheet --expected target --pattern [0-9]+", lab
            ),
            "import of CSV cases": ours("problems import quiz.csv --set again", lab),
            "export as CSV": ours("export trials quiz -o trials.csv", lab),
            "export as JSON Lines": ours("export trials quiz --format jsonl -o trials.jsonl", lab),
        }
