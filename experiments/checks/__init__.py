"""What grades an answer, for every pipeline. A new check is a class, and a line in `table.CHECKS`."""

from experiments.checks.grader import Grader, grades_brief

__all__ = ["Grader", "grades_brief"]
