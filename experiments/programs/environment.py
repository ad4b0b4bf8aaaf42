"""The variables that a program is given: which of them decide its results, and which are secrets."""

import io
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Self

from dotenv.parser import parse_stream

SECRET = re.compile(
    r"(.*_)?((API)?KEY(_ID)?|TOKEN|SECRET|PASSW(OR)?D|PASS|PAT|CREDENTIALS?|DSN|HEADERS)(_?\d+)?|KIBITZER_.*_URL"
    r"|(OPENAI|ANTHROPIC|OLLAMA)_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS)_\w+",  # A named server's.
    re.I,
)
SHORTEST_SECRET = 6  # A value such as "1" or "true" is a switch, and would match all over.
URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# Libraries read these without the program naming them.
CHOOSES_A_MODEL = re.compile(
    r"(.*_)?(MODELS?|LLM|TEMPERATURE|TOP_P|MAX_(\w+_)?TOKENS|REASONING|THINKING|API_(BASE|VERSION|TYPE))(_.*)?"
    r"|(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE_GENAI|OLLAMA|MISTRAL|GROQ|OPENROUTER|LITELLM|BEDROCK|VERTEXAI)"
    r"_(\w+_)?(URL|HOST|ENDPOINT|DEPLOYMENT)(_NAME)?|CLAUDE_CODE_(USE_\w+|EFFORT_LEVEL)",
    re.I,
)
# These differ between two terminals or two CI runs, and programs name them for reasons that leave results alone.
INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|(PYTHON)?PATH|HOME|USER(NAME)?|LOGNAME|HOST(NAME)?|SHELL|SHLVL|TE?MP(DIR)?|COLUMNS|LINES|DISPLAY"
    r"|WINDOWID|EDITOR|PAGER|PS\d|CI|\w*COLOR\w*|VIRTUAL_ENV\w*|\w*PROXY|PYTHONUNBUFFERED"
    r"|(KIBITZER|CELERY|UV|I?TERM|TMUX|SSH|VSCODE|XDG|DBUS|CONDA|PYTEST)(_.*)?"
    r"|(CI|GITHUB|RUNNER|ACTIONS|GITLAB|BUILDKITE|CIRCLE|JENKINS|TRAVIS|BITBUCKET)_.*"
    r"|(.*_)?((RUN|JOB|BUILD|SESSION|TRACE|REQUEST)_(ID|NUMBER)|(LOG|CACHE|TE?MP)(_(FILE|PATH|DIR|LEVEL))?)",
    re.I,
)
# A name put together at run time, as in f"APP_{key}" or prefix + "_MODE".
PREFIX = re.compile(r"""["'`]([A-Z][A-Z0-9_]*_)["'`{$%*]""")
SUFFIX = re.compile(r"""["'`}](_[A-Z][A-Z0-9_]*)["'`]""")

Variables = Mapping[str, str]


def names_in(source: str, names: Iterable[str]) -> frozenset[str]:
    """Which of these variables a program's text may read."""
    prefixes, suffixes = tuple(PREFIX.findall(source)), tuple(SUFFIX.findall(source))
    if "BaseSettings" in source:  # pydantic reads a variable for each field, in any case.
        source = source.upper()
        prefixes += tuple(PREFIX.findall(source))
    words = set(re.findall(r"\w+", source))
    return frozenset(name for name in names if name in words or name.startswith(prefixes) or name.endswith(suffixes))


def read_env_file(text: str) -> dict[str, str]:
    return {line.key: line.value or "" for line in parse_stream(io.StringIO(text)) if line.key}


def deciding_variables(
    env_files: Sequence[Variables], named: Collection[str], watch: Sequence[str], ignore: Sequence[str]
) -> dict[str, list[str]]:
    """Each variable's values, wherever they are set. Of a secret, only that it is set: a new key is no new program."""

    def decides(name: str) -> bool:
        if any(fnmatchcase(name, pattern) for pattern in ignore):
            return False
        if any(fnmatchcase(name, pattern) for pattern in watch):
            return True
        if SECRET.fullmatch(name):
            return name in named and not INCIDENTAL.fullmatch(name)
        is_read = name in named or CHOOSES_A_MODEL.fullmatch(name) or any(name in file for file in env_files)
        return bool(is_read) and not INCIDENTAL.fullmatch(name)

    values: dict[str, list[str]] = {}
    for place in (os.environ, *env_files):
        for name in filter(decides, place):
            value = "set" if place[name] and SECRET.fullmatch(name) else URL_PASSWORD.sub("://", place[name])
            if value not in values.setdefault(name, []):
                values[name].append(value)
    return values


class Secrets:
    """Keeps the secrets that a program is given out of what is stored."""

    def __init__(self, env_files: Sequence[Variables] = ()) -> None:
        names = {
            form: name
            for place in (*env_files, os.environ)
            for name, value in place.items()
            for form in _secret_forms(name, value)
        }
        self._longest_first = sorted(names.items(), key=lambda pair: -len(pair[0]))

    def except_in(self, public: str) -> Self:
        """What a case holds anyway is no secret. A password "postgres" must not spoil that answer."""
        others = copy(self)
        others._longest_first = [pair for pair in self._longest_first if pair[0] not in public]
        return others

    def redact(self, text: str) -> str:
        for secret, name in self._longest_first:
            text = text.replace(secret, f"[{name}]")
        return text

    def redact_all(self, value: Any) -> Any:
        """Every text in JSON data, keys too."""
        if isinstance(value, dict):
            return {self.redact(key): self.redact_all(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact_all(item) for item in value]
        return self.redact(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _secret_forms(name: str, value: str) -> list[str]:
    secrets = [value.strip()] if SECRET.fullmatch(name) else []
    secrets += URL_PASSWORD.findall(value)
    return [form for secret in secrets if len(secret) >= SHORTEST_SECRET for form in (secret, json.dumps(secret)[1:-1])]
