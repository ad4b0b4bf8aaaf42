"""A Python function of the user's, called once for each trial."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from experiments.digest import digest
from experiments.errors import InputError
from experiments.pipelines.program.pipeline import ProgramPipeline, Ran
from experiments.pipelines.program.report import KEYS, last_bill
from experiments.pipelines.prompts import Setup
from experiments.problems.placeholders import NEVER_PLACEHOLDERS
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import column_key
from experiments.programs.function import Function, PromptFiles
from experiments.providers.base import Json
from experiments.repository.edits import Files
from experiments.repository.sources import Source


class PythonPipeline(ProgramPipeline):
    subject = "The function"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.function = Function(settings["function"], self.files.folder, settings.get("python"), self.python_path)
        self._prompts_folder: str | None = settings.get("prompts_folder")
        self._files_with = lru_cache(maxsize=256)(self._write_in)
        self._last_program = ""

    def program_digest(self) -> str:
        imports = self.function.imports()
        files = self.files.digest(self.files.in_folder(with_code=False), imported=imports.files)
        program = digest([self.function.target, files, imports.versions])
        if program != self._last_program:  # The rest of a file that holds a prompt may have changed.
            self._last_program = program
            self._files_with.cache_clear()
        return program

    def check_program(self) -> None:
        self.function.imports()

    def _write_in(self, templates: tuple[tuple[str, str], ...]) -> PromptFiles:
        """A function that read its prompts from the disk would give both sides of a comparison the same ones."""
        files, faults = Files(), {}
        for name, text in templates:
            if source := self._source(name):
                try:
                    files.set_text(source, text)
                except InputError as error:
                    faults[str(source.path)] = {"fault": f"This version can't be put into the file. {error}"}
        return {str(path): {"text": text or ""} for path, text in files.items()} | faults

    def _source(self, name: str) -> Source | None:
        if name in self.places:
            return Source.named(self.places[name], self.files.folder)
        return Source.named(f"{self._prompts_folder}/{name}.md", self.files.folder) if self._prompts_folder else None

    async def run_program(self, problem: ProblemSpec, setup: Setup, given: Json) -> Ran:
        columns = {name: value for name, value in problem.data.items() if column_key(name) not in NEVER_PLACEHOLDERS}
        case = {"id": problem.name, "category": problem.category} | columns
        offered = {name: value for name, value in given.items() if name != "prompts"}
        # A function with no parameter for a part of the version must fail, not leave that part out.
        required = [name for name in ("tools", "request") if name in given]
        files = self._files_with(tuple(setup.templates.items()))
        called = await self.function.call([case, given["prompts"]], offered, self.timeout, required, files)
        failure = called.error
        if not failure and called.value is None:
            failure = "returned None. It must return text, or a mapping with its `output` or `metrics`"
        return Ran(
            result=last_bill(called.printed) if failure else _as_result(called.value),
            facts={"function": self.function.target, "timed_out": called.timed_out},
            printed={"stderr": called.printed},
            seconds=called.seconds,
            failure=failure,
            outage=called.outage,
            is_free=called.offline,
        )


def _as_result(value: object) -> Json:
    """Anything but a mapping with one of our keys is itself the output."""
    return value if isinstance(value, dict) and value.keys() & KEYS else {"output": value}
