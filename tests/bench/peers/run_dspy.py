"""One-call samples through dspy.Evaluate: run_dspy.py URL COUNT"""

import sys

import dspy

url, count = sys.argv[1], int(sys.argv[2])
dspy.configure(lm=dspy.LM("openai/mock", model_type="chat", api_base=f"{url}/v1", api_key="dummy", cache=False))
cases = [dspy.Example(question=f"Question {n}?", answer="42").with_inputs("question") for n in range(count)]
evaluate = dspy.Evaluate(
    devset=cases, metric=lambda case, reply: case.answer in reply.answer, num_threads=64, save_as_json="results.json"
)
assert evaluate(dspy.Predict("question -> answer")).score == 100
