"""The python pipeline through `kibitzer run`, every answer graded and every trace stored: CPU per trial."""

import sys

from tests.bench._harness import fresh_lab, ours

SETTINGS = f'pipeline = "python"\nfunction = "bot:answer"\npython = {sys.executable!r}\ncheck = "exact"'
PAID = "return {'output': case['question'], 'cost': 0.0001}"
BODIES = {"free": "return case['question']", "paid": PAID, "paid and slow": f"time.sleep(0.06); {PAID}"}


def measure(large):
    cases = 10_000 if large else 2000
    free = [cpu_per_trial("free", cases, modules) for modules in (0, 300)]
    return [*free, cpu_per_trial("paid", cases, 0), cpu_per_trial("paid and slow", cases // 2, 0)]


def cpu_per_trial(kind, cases, modules):
    """The function's own processes are counted too. No limit is given: a function that pays nobody needs none."""
    with fresh_lab() as lab:
        for number in range(modules):
            (lab.folder / f"part{number}.py").write_text(f"VALUE = {number}\n")
        imports = "".join(f"import part{number}\n" for number in range(modules))
        (lab.folder / "bot.py").write_text(f"import time\n{imports}def answer(case, prompts):\n    {BODIES[kind]}\n")
        for name, size in (("few", 8), ("many", cases + 8)):
            lab._experiment(name, "id,question,expected\n" + "".join(f"c{n},{n},{n}\n" for n in range(size)), SETTINGS)
        _, start_up, whole = (ours(f"run {name} --seeds 1", lab).cpu for name in ("few", "few", "many"))
        assert lab.count("trial WHERE status = 'PASSED'") == cases + 24
    ms = (whole - start_up) / cases * 1000
    what = f"python pipeline, {kind}, {cases:,} cases, {modules + 1} modules, CPU per trial"
    return what, f"{ms:.2f} ms", "2 ms", ms < 2
