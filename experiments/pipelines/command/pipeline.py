"""The user's own program, once a trial."""

import glob
import json
import re
import shutil
import signal
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.digest import digest
from experiments.errors import InputError
from experiments.metric import Metric, mtok
from experiments.pipelines import columns
from experiments.pipelines.base import RUNTIME_ERROR, Diagnosis, Outcome, Trace, TrialInput
from experiments.pipelines.columns import check_placeholders, excerpt, fill, input_columns
from experiments.pipelines.command.process import MAX_OUTPUT_BYTES, Ended, run_program
from experiments.pipelines.command.program import Program
from experiments.pipelines.command.report import last_line, last_object, read_report, spending
from experiments.pipelines.command.secrets import redact
from experiments.pipelines.hyperparameters import declared_hyperparameters, hyperparameter_values
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.source import module_source, source_digest
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.problems.rows import as_text, column_key
from experiments.providers.base import Outage

DEFAULT_TIMEOUT = 600
OUTAGE_STATUS = 75
STORED_CHARACTERS = 20_000
HIDDEN_COLUMN = re.compile(r"(?<![a-z])(reference|hidden|solution|test)s?(?![a-z])")


class CommandPipeline:
    problem_kind: SetKind = "cases"
    roles: Sequence[str] = ()
    default_templates: Mapping[str, str] = {}
    calls_per_trial = 0.0
    rules = (
        "Each case is one run of the user's own program. It is given every template by name, filled from the case's "
        "columns, and the hyperparameters, and it reports the metrics. The program itself can't be changed."
    )

    def __init__(self, settings: Mapping[str, Any]) -> None:
        if not settings.get("command") or not settings["command"][0]:
            raise InputError("""'command' is missing. Write it as a list, such as ["python3", "agent.py"].""")
        self.timeout: float = settings.get("timeout", DEFAULT_TIMEOUT)
        if self.timeout <= 0:
            raise InputError("'timeout' must be more than 0 seconds.")
        ignore = [
            *settings.get("ignore", ()),
            *(glob.escape(name) for name in settings.get("not_program", ()) if name != "."),
        ]
        self.program = Program(settings["command"], Path(settings["folder"]), settings.get("watch", ()), ignore)
        self.modules: Sequence[str] = settings.get("watch_modules", ())
        self.own_placeholders = sorted(map(column_key, settings.get("own_placeholders", ())))
        self.metrics = {name: Metric(**metric) for name, metric in settings.get("metrics", {}).items()}
        self.hyperparameters = declared_hyperparameters(settings.get("hyperparameters", {}))
        self.defaults = hyperparameter_values(
            self.hyperparameters, {}
        )  # For versions that are older than a hyperparameter.

    def identity(self) -> str:
        ours = source_digest(Path(__file__).parent, Path(columns.__file__), *map(module_source, self.modules))
        return digest([ours, self.program.digest(), float(self.timeout), self.own_placeholders, self.defaults])

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        folder, (name, *arguments) = self.program.folder, self.program.command
        if not folder.is_dir():
            raise InputError(f"The command's folder, {folder}, is gone.")
        if not shutil.which(folder / name if "/" in name else name):
            raise InputError(
                f"The command {name!r} was not found, or may not be run. "
                'Each word is its own item, as in ["python3", "agent.py"] or ["./agent.sh"].'
            )
        script = arguments[0] if arguments else ""
        if re.fullmatch(r"[\w./][\w./-]*\.(py|m?js|ts|sh|rb)", script) and not (folder / script).exists():
            raise InputError(f"The command names {script}, which is not in {folder}.")
        for pattern in self.program.watch:
            if not any(glob.iglob(pattern, root_dir=folder, recursive=True)):  # noqa: PTH207
                raise InputError(f"{pattern!r} is under `watch`, but nothing in {folder} matches it.")
        try:
            check_placeholders(version, problems, exempt=self.own_placeholders)
        except InputError as error:
            raise InputError(f"{error} List those that the program fills under `own_placeholders`.") from None

    async def run(self, trial: TrialInput) -> Outcome:
        trace = trial.trace
        trace["command"] = [redact(part) for part in self.program.command]
        started = time.monotonic()
        ended = await run_program(self.program.command, self.program.folder, self._input(trial), self.timeout)
        trace.update(exit_status=ended.status, timed_out=ended.timed_out, seconds=round(time.monotonic() - started, 3))
        trace.update(stdout=_stored(ended.stdout), stderr=_stored(ended.stderr))
        last_words = excerpt(last_line(trace["stderr"]), 500)
        if ended.status == OUTAGE_STATUS:
            raise Outage("quota", last_words or f"The command exited with status {OUTAGE_STATUS}.")
        line = last_object(ended.stdout)
        tokens, cost = spending(line)
        try:
            if ended.status != 0:
                raise InputError(f"The command {self._failure(ended)}. {last_words}".strip())
            report = read_report(line)
        except InputError as error:
            return Outcome(RUNTIME_ERROR, {}, trace, excerpt(redact(str(error))), tokens=tokens, cost=cost)
        metrics = {redact(name): value for name, value in report.metrics.items()}
        if line and line.get("tokens") is not None and "mtok" in self.metrics:
            metrics.setdefault("mtok", mtok(tokens))
        flags = [excerpt(redact(flag), 300) for flag in report.flags]
        extras = {"log": _stored(report.log), "session": redact(report.session)[:200], "flags": flags}
        trace.update({key: value for key, value in extras.items() if value}, metrics=metrics)
        diagnoses = [Diagnosis("-".join(re.findall(r"\w+", flag.lower()))[:40] or "flag", flag) for flag in flags]
        return Outcome("DONE", metrics, trace, diagnoses=diagnoses, tokens=tokens, cost=cost)

    def _input(self, trial: TrialInput) -> bytes:
        values = {
            name: text for name, text in input_columns(trial.problem).items() if name not in self.own_placeholders
        }
        message = {
            "problem": dict(trial.problem.data),
            "seed": trial.seed,
            "prompts": {name: fill(text, values) for name, text in trial.setup.templates.items()},
            "hyperparameters": {**self.defaults, **trial.setup.hyperparameters},
            "trial": trial.id,
            "category": trial.problem.category,
        }
        return json.dumps(message).encode() + b"\n"

    def _failure(self, ended: Ended) -> str:
        if ended.timed_out:
            return f"was ended at its timeout of {self.timeout:g} s"
        if ended.status is None:
            return f"was ended after printing more than {MAX_OUTPUT_BYTES // 1_000_000} MB"
        if ended.status < 0:
            return f"was ended by signal {-ended.status} ({signal.strsignal(-ended.status)})"
        return f"exited with status {ended.status}"

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        """Raw output is left out: nobody chose it for the optimizer, and it could hold anything."""
        fields = {name: as_text(value) for name, value in problem.data.items() if not _is_hidden(name)}
        lines = [f"Column {name}: {excerpt(text, 600)}" for name, text in fields.items() if text]
        lines += [f"{key}: {excerpt(as_text(trace[key]))}" for key in ("metrics", "flags", "log") if key in trace]
        if "metrics" not in trace:
            lines.append("The program timed out." if trace.get("timed_out") else "The program failed.")
        return "\n".join(lines)

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        texts = (as_text(value) for name, value in problem.data.items() if name == "expected" or _is_hidden(name))
        return [text for text in texts if text]


def _is_hidden(column: str) -> bool:
    return bool(HIDDEN_COLUMN.search(column.lower()))


def _stored(text: str) -> str:
    """Redacted before it is cut, so that no cut leaves half a secret."""
    text = redact(text)
    return text if len(text) <= STORED_CHARACTERS else f"[…]{text[-STORED_CHARACTERS:]}"
