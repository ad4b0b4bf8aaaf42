"""The writers' final code against the reference, on inputs that neither has seen."""

from experiments.pipelines.witness.execution import Executor
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.trace import WRITERS, Miss, WitnessTrace, Writer
from experiments.pipelines.witness.witnesses import SHOWN
from experiments.sandbox import Failure, Result, same, show

MAX_MISSES = 20  # Listed in a trace; all of them count.
NO_CODE = Failure("load", "the writer gave no implementation")


async def reference_results(task: Task, executor: Executor) -> list[Result]:
    results = await executor.run_hidden(task.sources[0])
    for number, result in enumerate(results, 1):
        if isinstance(result, Failure):
            raise RuntimeError(f"The reference gives no result on hidden input {number} ({result.kind}).")
    return results


async def correctness(
    task: Task, executor: Executor, code: dict[Writer, str], wanted: list[Result], trace: WitnessTrace
) -> float:
    """The share of hidden inputs on which an implementation matches the reference, averaged over the writers."""
    results = {
        writer: await executor.run_hidden(code[writer]) if code[writer] else [NO_CODE] * len(wanted)
        for writer in WRITERS
    }
    missed = {writer: [i for i, each in enumerate(results[writer]) if not same(each, wanted[i])] for writer in WRITERS}

    def miss(writer: Writer, i: int) -> Miss:
        return {"call": task.inputs[i], "expected": show(wanted[i], SHOWN), "result": show(results[writer][i], SHOWN)}

    trace["judge"] = {
        writer: {
            "passed": len(wanted) - len(missed[writer]),
            "total": len(wanted),
            "misses": [miss(writer, i) for i in missed[writer][:MAX_MISSES]],
        }
        for writer in WRITERS
    }
    trace["same_misses"] = sum(same(results["a"][i], results["b"][i]) for i in missed["a"])
    return sum(each["passed"] for each in trace["judge"].values()) / (len(WRITERS) * len(wanted))
