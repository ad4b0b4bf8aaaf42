"""Runs code that nobody vouches for, and compares what it returns. See docs/sandbox.md."""

from .comparison import same
from .display import as_expression, show
from .errors import SandboxError, SandboxUnavailable
from .jobs import CPU_SECONDS, aevaluate, arun_calls, evaluate, run_calls, status
from .results import Failure, Raised, Result, Value
from .selfcheck import Status

__all__ = [
    "CPU_SECONDS",
    "Failure",
    "Raised",
    "Result",
    "SandboxError",
    "SandboxUnavailable",
    "Status",
    "Value",
    "aevaluate",
    "arun_calls",
    "as_expression",
    "evaluate",
    "run_calls",
    "same",
    "show",
    "status",
]
