"""A program that is started once for each trial, and speaks JSON on standard input and output."""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache, cached_property, partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from experiments.digest import digest
from experiments.errors import InputError
from experiments.pipelines.program.own_prompts import refusal
from experiments.pipelines.program.pipeline import ProgramPipeline, Ran
from experiments.pipelines.program.report import EXAMPLE, as_object, last_bill, last_line
from experiments.pipelines.prompts import Setup
from experiments.problems.problem import ProblemSpec
from experiments.programs.overlay import Overlay, differing, obstacles
from experiments.programs.process import OUTAGE_STATUS, run_program
from experiments.providers.base import Json

PROMPT_FILE = re.compile(r"\.md\b|tools\.json|prompts/|(?i:listdir|readdir|iterdir|glob)\w*\(")
IN_A_CONTAINER = "A container sees only the disk."


class CommandPipeline(ProgramPipeline):
    subject = "The command"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.command: Sequence[str] = settings.get("command", ())
        if not self.command or not self.command[0]:
            raise InputError("""'command' is missing. Write it as a list, such as ["python3", "agent.py"].""")
        self.modules: Sequence[str] = settings.get("watch_modules", ())
        self._starts_a_container = bool(re.search(r"\b(docker|podman)\b", " ".join(self.command)))
        super().__init__(settings)

    def program_digest(self) -> str:
        modules = [_code_digest(_source(name)) for name in self.modules]
        return digest([self.files.digest(self._code(), self.command), modules])

    def _code(self) -> Iterator[str]:
        return chain(self.files.named_by(self.command), self.files.in_folder(with_code=True))

    def check_program(self) -> None:
        folder, (name, *arguments) = self.files.folder, self.command
        if not shutil.which(folder / name if "/" in name else name):
            raise InputError(
                f"The command {name!r} was not found, or may not be run. "
                'Each word is its own item, as in ["python3", "agent.py"] or ["./agent.sh"].'
            )
        script = arguments[0] if arguments else ""
        if re.fullmatch(r"[\w./][\w./-]*\.(py|m?js|ts|sh|rb)", script) and not (folder / script).exists():
            raise InputError(f"The command names {script}, which is not in {folder}.")

    @cached_property
    def _may_read_prompt_files(self) -> bool:
        """False only of one whose code takes `prompts` from its input, and names no file of a prompts folder."""
        code = "\n".join([*self.command, *self.files.texts(self._code())])
        return bool(self.places or PROMPT_FILE.search(code) or not re.search(r"\bprompts\b", code, re.IGNORECASE))

    async def run_program(self, problem: ProblemSpec, setup: Setup, given: Json) -> Ran:
        stdin = json.dumps({"problem": dict(problem.data), **given}).encode() + b"\n"
        files = self.own_prompts.under(setup)
        paths = differing(files)
        unshown = dict.fromkeys(paths, IN_A_CONTAINER) if self._starts_a_container else obstacles(files, paths)
        if unshown and self._may_read_prompt_files:
            return Ran({"cost": 0}, {}, {"stderr": ""}, 0.0, refusal=refusal(self.subject, unshown))
        run = partial(
            run_program, folder=self.files.folder, stdin=stdin, timeout=self.timeout, python_path=self.python_path
        )
        began = time.monotonic()
        if shown := [path for path in paths if path not in unshown]:
            with closing(Overlay(files, shown)) as overlay:
                ended = await run(overlay.around(self.command))
                began = max(began, overlay.started_at())
        else:
            ended = await run(self.command)
        result, failure = as_object(last_line(ended.stdout)), ""
        if ended.status != 0:
            failure = ended.failure(self.timeout)
        elif result is None:
            failure = f"printed a last line that is not one JSON object such as {EXAMPLE}"
        return Ran(
            result=last_bill(ended.stdout) if failure or result is None else result,
            facts={"command": list(self.command), "exit_status": ended.status, "timed_out": ended.timed_out},
            printed={"stdout": ended.stdout, "stderr": ended.stderr},
            seconds=time.monotonic() - began,
            failure=failure,
            outage="quota" if ended.status == OUTAGE_STATUS else None,
        )


def _source(module: str) -> Path:
    """A module's file, or a package's folder."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(module)) and spec.has_location and spec.origin:
            return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    raise InputError(f"{module!r} is under `watch_modules`, but Kibitzer's Python has no such module.")


@cache
def _code_digest(path: Path) -> str:
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return digest([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
