"""What a command really starts, and whether that is a test run."""

import re
from functools import lru_cache

Words = tuple[str, ...]

# A wrapper's own words → those of its options that take a value.
WRAPPERS: dict[Words, str] = {
    ("uv", "run"): "--with --python -p --project --directory --group --extra --package --env-file --with-requirements",
    ("nix", "develop"): "",
    ("uvx",): "--from --with --python -p",
    ("npx",): "-p --package",
    ("env",): "-u -C",
    ("sudo",): "-u -g",
    ("nice",): "-n",
    **{(name,): "-s -k" for name in ("timeout", "gtimeout")},
    ("xargs",): "-n -I -P -d -L",
    ("coverage", "run"): "--source --rcfile --include --omit",
    ("docker", "exec"): "-w -e -u",
    ("docker", "compose", "exec"): "-w -e -u",
    ("docker", "compose", "run"): "-w -e -u -v",
    **{(name, "run"): "-n -e" for name in ("poetry", "pipenv", "pdm", "hatch", "pixi", "conda", "rye", "pipx")},
    **{(name, "run"): "-n -p" for name in ("mamba", "micromamba")},
    **{(name, "exec"): "" for name in ("bundle", "npm", "pnpm", "yarn")},
    **{(name,): "" for name in ("bunx", "time", "exec", "nohup", "xvfb-run", "cross-env", "stdbuf", "rtk")},
}
# Wrappers that take one operand (a duration, a container) before the command.
WITH_OPERAND = {"timeout", "gtimeout", "docker"}
# Programs that can start a command after more words of their own than we know how to skip.
LAUNCHERS = {"docker", "docker-compose", "podman", "kubectl", "ssh", "mise", "devbox", "direnv", "dotenv", "nix-shell"}
LONGEST_LAUNCH = 40
# Programs with subcommands → their options that take a value and may come before the subcommand.
SUBCOMMANDS = {
    "git": "-C -c --git-dir --work-tree --namespace",
    "make": "-C -f --directory --file -o -I",
    "npm": "--prefix -w --workspace",
    "pnpm": "-C --dir --filter -F",
    "yarn": "--cwd",
    "go": "-C",
    "cargo": "--manifest-path -Z",
    "uv": "--directory --project",
    "ninja": "-C",
    **dict.fromkeys(["mvn", "mvnw"], "-f -pl -P"),
    **dict.fromkeys(["gradle", "gradlew", "just", "task", "rake", "sbt", "bazel", "turbo", "nx", "poe"], ""),
    **dict.fromkeys(["bun", "deno", "dotnet", "mix", "swift", "zig", "dart", "flutter", "stack", "cabal"], ""),
    **dict.fromkeys(["lein", "rails", "composer", "playwright", "hatch", "meson", "ng", "manage.py"], ""),
    **dict.fromkeys(["django", "django-admin", "mise", "devbox", "bazelisk", "xmake", "dune", "lake", "gleam"], ""),
    **dict.fromkeys(["forge", "hardhat", "dbt", "terraform", "pio", "wasm-pack", "react-scripts"], ""),
    **dict.fromkeys(["vue-cli-service", "xcodebuild"], ""),
    **dict.fromkeys(["artisan", "pip", "poetry", "docker", "kubectl", "gh", "ruff", "jetsam", "blq"], ""),
}
NO_TEST_TASKS = {"git", "uv", "pip", "poetry", "docker", "kubectl", "gh", "ruff", "jetsam"}
MANY_TASKS = {"make", "mvn", "mvnw", "gradle", "gradlew", "sbt", "rake", "just", "turbo", "xcodebuild"}
TEST_PROGRAMS = {"pytest", "py.test", "unittest", "doctest", "tox", "nox", "nose2", "behave", "jest", "vitest", "mocha"}
TEST_PROGRAMS |= {"ava", "karma", "rspec", "phpunit", "pest", "ctest", "bats", "gotestsum", "ginkgo", "prove", "busted"}
TEST_PROGRAMS |= {"cypress"}
INTERPRETER = re.compile(r"(python|pypy)[\d.]*|py|node|tsx|ts-node|ruby|php|bash|sh|zsh")
SHELLS = ("bash", "sh", "zsh")
# Wrappers that also run the project's named scripts, so that `test` is not the shell's.
SCRIPT_LAUNCHERS = {"hatch", "pdm", "pixi", "rye", "pipenv", "poetry"}
# Not `lint:tests` or `make_test_data.py`, which work on tests and run none.
TEST_NAME = re.compile(
    r"(?!(lint|build|clean|format|gen|generate|make|create|setup)[-_:])"
    r"(.*[-_:.])?(run)?(tests?|nextest|e2e)([-_:.].*)?|(.*:)?test[A-Z]\w*Test|llvm-cov"
)
NOT_A_RUN = {"--help", "-h", "--version", "--collect-only", "--co", "--no-run", "--listTests", "--dry-run"}
INTERPRETER_OPTIONS = "-W -X -I -o -eo -euo -euxo"
ASSIGNMENT = re.compile(r"\w+=")


def program(words: Words) -> str:
    return words[0].rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd") if words else ""


@lru_cache(maxsize=16)  # Asked again for the summary, and for the project's own test commands.
def unwrap(words: Words) -> Words:
    """`uv run --with x python -m pytest -q` starts `pytest -q`."""
    for _ in range(8):
        name = program(words)
        if name == "uv":
            words = (words[0], *operands(words))
        named = (name, *words[1:3])
        wrapper = next((named[:size] for size in (3, 2, 1) if named[:size] in WRAPPERS), None)
        if wrapper:
            inner = _after_options(words[len(wrapper) :], WRAPPERS[wrapper])[name in WITH_OPERAND :]
            if name in SCRIPT_LAUNCHERS and inner[:1] == ("test",):
                inner = ("./test", *inner[1:])
        elif INTERPRETER.fullmatch(name) and inline_code(words) is None:
            inner = _after_options(words[1:], INTERPRETER_OPTIONS)
            inner = inner and (inner[0] if "/" in inner[0] or "-m" in words else f"./{inner[0]}", *inner[1:])
        else:
            break
        if not inner:
            break
        words = inner
    return words


def inline_code(words: Words) -> str | None:
    """What an interpreter is given instead of a script, as with `bash -c`; None if it isn't."""
    rest = _after_options(words[1:], INTERPRETER_OPTIONS)
    flag = "-[a-z]*c[a-z]*" if program(words) in SHELLS else "-[a-z]*[ce]|-|--test"
    if any(re.fullmatch(flag, word) for word in words[1 : len(words) - len(rest)]):
        return rest[0] if rest else ""
    return None


def subcommand(words: Words) -> str:
    """Nothing if it could be the value of an option that we don't know, as in `kubectl -n prod get`."""
    rest = operands(words)
    before = words[len(words) - len(rest) - 1] if rest else ""
    return rest[0] if rest and (not before.startswith("-") or "=" in before or program(words) == "git") else ""


def operands(words: Words) -> Words:
    """The subcommand and what follows it, for a program known to have subcommands."""
    options = SUBCOMMANDS.get(program(words))
    return () if options is None else _after_options(words[1:], options)


def is_test_run(words: Words) -> bool:
    name = program(words)
    if not words or NOT_A_RUN.intersection(words):
        return False
    if name in TEST_PROGRAMS or (name == "node" and "--test" in words):
        return True
    if (started := _started_by(words)) and is_test_run(unwrap(started)):
        return True
    if name not in SUBCOMMANDS:
        # The project's own script. A bare `test` is the shell's.
        return words[0] not in ("test", "/bin/test", "/usr/bin/test") and bool(TEST_NAME.fullmatch(name))
    tasks = [word for word in operands(words) if not word.startswith(("-", "+"))]
    if name in NO_TEST_TASKS or not tasks:
        return False
    if name in MANY_TASKS:
        return any(task in ("check", "verify") or TEST_NAME.fullmatch(task) for task in tasks)
    if tasks[0] == "workspace":
        tasks = tasks[2:]
    if tasks[:1] in (["run"], ["run-script"], ["task"], ["exec"], ["dlx"]) and name not in ("go", "cargo", "dotnet"):
        tasks = tasks[1:]
    return any(task in TEST_PROGRAMS or task == "t" or TEST_NAME.fullmatch(task) for task in tasks[:1])


def _started_by(words: Words) -> Words:
    """From the first program that we know, as in `docker run --rm image pytest` or `ssh box 'cd app && pytest'`."""
    if program(words) not in LAUNCHERS:
        return ()
    rest = tuple(" ".join(words[1:LONGEST_LAUNCH]).split()[:LONGEST_LAUNCH])
    known = (
        place
        for place, word in enumerate(rest)
        if word in TEST_PROGRAMS or word in SUBCOMMANDS or INTERPRETER.fullmatch(word)
    )
    return rest[next(known, len(rest)) :]


def _after_options(words: Words, with_value: str) -> Words:
    position, valued = 0, with_value.split()
    while position < len(words) and (words[position].startswith("-") or ASSIGNMENT.match(words[position])):
        position += 2 if words[position] in valued else 1
    return words[position:]
