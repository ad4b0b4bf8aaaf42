"""The one table of checks, and how an experiment's settings choose from it."""

from collections.abc import Mapping
from typing import Any

import regex

from experiments.checks.base import Check
from experiments.checks.function import PythonCheck
from experiments.checks.judge import Judge
from experiments.checks.label import Label
from experiments.checks.number import Number
from experiments.checks.structured import Json, JsonFields, JsonSchema, ToolCalls
from experiments.checks.text import Contains, Exact, MaxLength, NotContains, Regex
from experiments.errors import InputError, suggestion
from experiments.problems.schema import validated
from experiments.problems.text import located

CHECKS: dict[str, type[Check]] = {
    "exact": Exact,
    "contains": Contains,
    "not-contains": NotContains,
    "regex": Regex,
    "number": Number,
    "label": Label,
    "json": Json,
    "json-fields": JsonFields,
    "json-schema": JsonSchema,
    "max-length": MaxLength,
    "tool-call": ToolCalls,
    "judge": Judge,
    "python": PythonCheck,
}
GRADING_SETTINGS = ("check", "checks", "rubric", "judge")
NAME = regex.compile(r"\w[\w -]{0,39}")
RESERVED_NAMES = ("score", "mtok", "cost", "latency")
MAX_CHECKS = 50


def build_checks(settings: Mapping[str, Any]) -> list[Check]:
    short, tables, rubric = settings.get("check"), settings.get("checks", []), settings.get("rubric", "").strip()
    if short and tables:
        raise InputError("there are both 'check' and [[checks]]. Write that check as one more [[checks]] table.")
    if rubric and short != "judge":
        if not short:
            raise InputError("""'rubric' belongs with check = "judge", or inside the [[checks]] table of a judge.""")
        raise InputError(f'the check {short!r} uses no rubric. Remove it, or set check = "judge".')
    if short:
        return [_build({"type": short, "name": "correctness"} | ({"rubric": rubric} if rubric else {}), settings)]
    if len(tables) > MAX_CHECKS:
        raise InputError(f"there are more than the limit of {MAX_CHECKS} checks.")
    checks: dict[str, Check] = {}
    for number, table in enumerate(tables, 1):
        with located(f"[[checks]] number {number}"):
            check = _build(table, settings)
            if checks.setdefault(check.name, check) is not check:
                raise InputError(f"another check is named {check.name!r} too. Give each its own 'name'.")
    return list(checks.values())


def _build(table: Mapping[str, Any], settings: Mapping[str, Any]) -> Check:
    kind = table.get("type")
    if not isinstance(kind, str) or kind not in CHECKS:
        cause = f"there is no check {kind!r}." if kind else "'type' is missing."
        raise InputError(f"{cause} {suggestion(str(kind or ''), CHECKS)}")
    if CHECKS[kind].runs_users_code and "folder" not in settings:
        raise InputError(f"a {kind!r} check runs your own code, so it can come only from `kibitzer new --from FILE`.")
    check = CHECKS[kind](validated(CHECKS[kind].keys_type, table), settings)
    if not NAME.fullmatch(check.name) or check.name in RESERVED_NAMES:
        raise InputError(
            f"a check can't be named {check.name[:60]!r}. A name has up to 40 letters, digits, spaces, - and _, "
            f"and is none of these: {', '.join(RESERVED_NAMES)}."
        )
    if check.keys.weight < 0:
        raise InputError("'weight' can't be negative, since passing a check is good.")
    return check
