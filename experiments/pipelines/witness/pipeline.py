import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

from experiments import sandbox
from experiments.checks import Grader
from experiments.digest import digest
from experiments.errors import InputError
from experiments.metric import Metric, mtok
from experiments.pipelines.base import Outcome, Trace, TrialInput
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.pipelines.witness import templates
from experiments.pipelines.witness.brief import brief
from experiments.pipelines.witness.diagnoses import diagnose
from experiments.pipelines.witness.execution import Executor
from experiments.pipelines.witness.hidden_tests import correctness, reference_results
from experiments.pipelines.witness.protocol import Protocol
from experiments.pipelines.witness.task import Task, calls_of, is_built_in
from experiments.pipelines.witness.trace import CONVERGED, WitnessTrace
from experiments.problems.placeholders import (
    check_syntax,
    fill,
    placeholders,
)
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.providers.base import Request
from experiments.providers.registry import PRACTICE

# Each call's role and templates, and how often a trial makes it.
LIKELY_CALLS = (("writer", ["writer"], 2.0), ("writer", ["writer", "revision"], 0.8), ("resolver", ["resolver"], 0.7))


class WitnessPipeline:
    behaviour = 1
    problem_kind: SetKind = "functions"
    roles = ("writer", "resolver")
    metrics = {
        "convergence": Metric(1.0),
        "correctness": Metric(2.0),
        "mtok": Metric(-0.1, 0, 2),
        "rounds": Metric(-0.05, 1, 5),
    }
    hyperparameters = templates.HYPERPARAMETERS
    default_templates = templates.DEFAULT_TEMPLATES
    rules = templates.RULES
    grader = Grader({})

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """The protocol has hyperparameters, but no settings."""

    def identity(self) -> str:
        return digest(["witness", self.behaviour])

    def one_spelling(self, setup: Setup) -> Setup:
        return setup

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        if version.tools or version.request:
            raise InputError("The witness pipeline writes its own requests, so it takes no tools.json or [request].")
        _check_templates(version)
        _check_hyperparameters(version)
        tasks = []
        for problem in problems:
            if not (problem.data.get("reference") and problem.data.get("inputs")):
                raise InputError(f"The witness pipeline needs a reference and inputs, and {problem.name} lacks them.")
            tasks.append(Task.of(problem))
        if not all(self._is_trusted(task, version.models) for task in tasks):
            status = sandbox.status()
            if not status.confined:
                raise InputError(
                    "This machine can't confine code, so only the practice model on the built-in problems can run: "
                    f"{status.detail}."
                )

    def likely_requests(self, setup: Setup, problem: ProblemSpec) -> Sequence[tuple[Request, float]]:
        """What later rounds add, such as a writer's code, is known only from earlier trials."""
        task = Task.of(problem)
        values = defaultdict(str, spec=task.spec, function=task.function)
        forms = {"writer": templates.WRITER_FORMAT, "resolver": templates.RESOLVER_FORMAT}
        likely = []
        for role, names, calls in LIKELY_CALLS:
            text = "\n\n".join(setup.templates[name] for name in names)
            prompt = fill(text, {name: values[name] for name in placeholders(text)})
            likely.append((Request.of(role, forms[role], f"{prompt}\n\n{forms[role]}"), calls))
        return likely

    async def run(self, trial: TrialInput) -> Outcome:
        task = Task.of(trial.problem)
        executor = Executor(task.preamble, task.inputs, self._is_trusted(task, trial.setup.models))
        protocol = Protocol(trial, task, executor)
        wanted = await reference_results(task, executor)  # First, so that no call is paid for if it can't be scored.
        status = await protocol.play()
        metrics = {
            "convergence": float(status == CONVERGED),
            "correctness": await correctness(task, executor, protocol.code, wanted, protocol.trace),
            "mtok": mtok(protocol.models.tokens),
            "rounds": float(len(protocol.trace["rounds"])),
        }
        return Outcome(status, metrics, trial.trace, diagnoses=diagnose(task, protocol.trace))

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        return brief(Task.of(problem), cast(WitnessTrace, trace))

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        """The `def` line stands for any implementation, and a hidden input for any example built on it."""
        task = Task.of(problem)
        calls = [ast.unparse(call) for text in task.inputs for call in calls_of(task.function, text)]
        return list(dict.fromkeys([task.sources[0], task.body, task.def_line, *task.inputs, *calls]))

    def _is_trusted(self, task: Task, models: Mapping[str, str]) -> bool:
        simulated = all(models.get(role) == PRACTICE for role in self.roles)
        return simulated and is_built_in(task.function, task.readings, task.inputs)


def _check_templates(version: VersionSpec) -> None:
    guidance = [pair for texts in version.guidance.values() for pair in texts.items()]
    for name, text in [*version.templates.items(), *guidance]:
        if name not in templates.REQUIRED:
            raise InputError(f"The witness pipeline has no template {name}; it has {', '.join(templates.REQUIRED)}.")
        check_syntax(f"The template {name}", text)
        allowed = templates.REQUIRED[name] | templates.OPTIONAL
        if unknown := placeholders(text) - allowed:
            raise InputError(f"The template {name} can't fill {_listed(unknown)}; it can fill {_listed(allowed)}.")
    for name, required in templates.REQUIRED.items():
        if name not in version.templates:
            raise InputError(f"The template {name} is missing.")
        if missing := required - placeholders(version.templates[name]):
            raise InputError(f"The template {name} must hold {_listed(missing)}.")


def _check_hyperparameters(version: VersionSpec) -> None:
    for name, value in version.hyperparameters.items():
        hyperparameter = templates.HYPERPARAMETERS.get(name)
        if hyperparameter is None:
            raise InputError(
                f"The witness pipeline has no hyperparameter {name}; it has {', '.join(templates.HYPERPARAMETERS)}."
            )
        if hyperparameter.low is None or hyperparameter.high is None:
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        elif type(value) is not int or not hyperparameter.low <= value <= hyperparameter.high:
            raise InputError(
                f"{name} must be a whole number from {hyperparameter.low} to {hyperparameter.high}, not {value!r}."
            )


def _listed(names: set[str]) -> str:
    return ", ".join(f"{{{{{name}}}}}" for name in sorted(names))
