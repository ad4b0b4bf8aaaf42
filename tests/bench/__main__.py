"""Every benchmark, with its peers in the same run: python -m tests.bench [--large] [NAME...]"""

import argparse
import os
import pkgutil
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from platformdirs import user_cache_path

PEERS = ["dspy", "gepa", "inspect-ai", "openai", "evalplus", "kibitzer"]


def install_peers():
    """In an environment of their own: PyPI's `kibitzer`, the coach peer, is another project."""
    folder = user_cache_path("kibitzer-bench") / "peers"
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *PEERS], check=True)
    return str(folder / "bin" / "python")


def main():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in modules if not (module.ispkg or module.name.startswith("_"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--large", action="store_true", help="the large inputs")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        rows = import_module(f"tests.bench.{options.one}").measure(options.large)
        for what, measured, target, met in rows:
            print(f"| {what} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)
        return 0 if all(met for *_, met in rows) else 1

    os.environ["KIBITZER_PEERS_PYTHON"] = os.environ.get("KIBITZER_PEERS_PYTHON") or install_peers()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program is compiled once.
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| what | measured | target | |\n|---|---|---|---|", flush=True)
    # A process each, so that none inherits another's settings, caches or memory.
    command = [sys.executable, "-m", "tests.bench", *(["--large"] if options.large else []), "--one"]
    return max(subprocess.call([*command, name]) for name in options.names or names)


sys.exit(main())
