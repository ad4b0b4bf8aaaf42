"""A Python function of the user's, called once for each trial."""

from collections.abc import Mapping
from typing import Any

from experiments.digest import digest
from experiments.pipelines.program.own_prompts import refusal
from experiments.pipelines.program.pipeline import ProgramPipeline, Ran
from experiments.pipelines.program.report import KEYS, last_bill
from experiments.pipelines.prompts import Setup
from experiments.problems.placeholders import NEVER_PLACEHOLDERS
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import column_key
from experiments.programs.function import Function
from experiments.providers.base import Json


class PythonPipeline(ProgramPipeline):
    subject = "The function"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.function = Function(settings["function"], self.files.folder, settings.get("python"), self.python_path)

    def program_digest(self) -> str:
        imports = self.function.imports()
        files = self.files.digest(self.files.in_folder(with_code=False), imported=imports.files)
        return digest([self.function.target, files, imports.versions])

    def check_program(self) -> None:
        self.function.imports()

    async def run_program(self, problem: ProblemSpec, setup: Setup, given: Json) -> Ran:
        columns = {name: value for name, value in problem.data.items() if column_key(name) not in NEVER_PLACEHOLDERS}
        case = {"id": problem.name, "category": problem.category} | columns
        offered = {name: value for name, value in given.items() if name != "prompts"}
        # A function with no parameter for a part of the version must fail, not leave that part out.
        required = [name for name in ("tools", "request") if name in given]
        files = self.own_prompts.under(setup)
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
            refusal=refusal("A program that the function starts", called.unshown),
        )


def _as_result(value: object) -> Json:
    """Anything but a mapping with one of our keys is itself the output."""
    return value if isinstance(value, dict) and value.keys() & KEYS else {"output": value}
