"""One-call samples through Inspect, with its usual log: run_inspect.py URL COUNT"""

import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

url, count = sys.argv[1], int(sys.argv[2])
cases = [Sample(input=f"Question {n}?", target="42") for n in range(count)]
task = inspect_ai.Task(dataset=cases, solver=generate(cache=False), scorer=includes())
[log] = inspect_ai.eval(
    task, model="openai-api/mock/mock", model_base_url=f"{url}/v1", max_connections=64, display="none"
)
assert log.results.completed_samples == count
