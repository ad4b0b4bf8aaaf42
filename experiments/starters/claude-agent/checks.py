"""Runs a workspace's code on calls whose values are known. A model wrote that code, so it runs in the sandbox.

As a script, `checks.py WORKSPACE CHECKS.json` is the agent's test command.
"""

import json
import sys
from pathlib import Path

from experiments.sandbox import Value, run_calls, same, show

# The sandbox has no files, so the modules travel as text.
LOADER = """
import importlib.util, sys

class Workspace:
    sources = {sources!r}

    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_loader(name, self) if name in self.sources else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(self.sources[module.__name__], module.__name__ + ".py", "exec"), vars(module))

sys.meta_path.insert(0, Workspace())
for name in Workspace.sources:
    sys.modules.pop(name, None)
for name in {modules!r}:
    globals()[name] = importlib.import_module(name)
"""


def failures(workspace, checks):
    """`checks` maps a call, such as `stats.mean([1, 2])`, to its value."""
    files = [path for path in Path(workspace).glob("*.py") if path.is_file() and not path.is_symlink()]
    sources = {path.stem: path.read_text(errors="replace") for path in files}
    modules = sorted({call.partition(".")[0] for call in checks})
    results = run_calls(LOADER.format(sources=sources, modules=modules), list(checks))
    return [
        f"{call} gives {show(result)}, not {expected!r}"
        for (call, expected), result in zip(checks.items(), results, strict=True)
        if not same(result, Value.of(expected))
    ]


if __name__ == "__main__":
    checks = json.loads(Path(sys.argv[2]).read_text())
    failed = failures(sys.argv[1], checks)
    print(*failed, f"{len(checks) - len(failed)} passed, {len(failed)} failed", sep="\n")
    sys.exit(bool(failed))
