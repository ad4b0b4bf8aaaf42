"""The rules: events in, advice out."""

from coach.rules.analysis_loop import AnalysisLoop
from coach.rules.base import Rule
from coach.rules.failed_edits import FailedEdits
from coach.rules.semantic_tools import SemanticTools
from coach.rules.sequential_reads import SequentialReads
from coach.rules.shell_habits import ShellGit, ShellTests
from coach.rules.untested_edits import UntestedEdits

# In order of priority.
RULES: dict[str, Rule] = {
    rule.name: rule()
    for rule in (FailedEdits, UntestedEdits, SemanticTools, SequentialReads, AnalysisLoop, ShellGit, ShellTests)
}
