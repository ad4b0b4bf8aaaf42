"""Correcting a wide set, exporting its iteration as HTML, and deleting it with its experiment."""

import subprocess
import sys

from tests.bench._harness import fresh_lab, ours

COMMANDS = {
    "a dry run of an import that adds a column": "problems import notes.csv --set wide --dry-run",
    "an iteration as one HTML file": "export iteration wide 1 --format html -o review.html",
    "deleting the experiment": "delete wide --yes",
    "deleting the set": "problems delete wide --yes",
}
MAKE = """
from kibitzer_site import bootstrap
bootstrap.setup()
from experiments.models import Problem, Work
from experiments.services.control import cancel
from tests.bench._history import wide_experiment
wide_experiment({})
for work in Work.objects.unfinished():
    cancel(work)
print("id,note", *(f"{{name}},checked" for name in Problem.objects.values_list("name", flat=True)), sep="\\n")
"""
TARGET = 10


def measure(large):
    problems = 10_000 if large else 1000
    with fresh_lab() as lab:
        notes = subprocess.check_output([sys.executable, "-c", MAKE.format(problems)], env=lab.env)
        (lab.folder / "notes.csv").write_bytes(notes)
        seconds = {what: ours(line, lab).cpu for what, line in COMMANDS.items()}
    size = f"{problems:,} cases and {10 * problems:,} traces"
    return [(f"{what}, {size}", f"{cpu:.1f} s", f"{TARGET} s of CPU", cpu <= TARGET) for what, cpu in seconds.items()]
