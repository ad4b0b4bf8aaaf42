"""The coach's entries in a Claude Code settings file."""

from urllib.parse import quote

from coach.readers.claude_hooks import KINDS
from coach.readers.loose import Json, mapping, mappings, text
from experiments.errors import InputError

HOOK_PATH = "/api/coach/claude-code"
PROJECT_HEADER = "X-Kibitzer-Project"
TOOLS_HEADER = "X-Kibitzer-Tools"
# Without one, a site that hangs would stall the agent for ten minutes.
TIMEOUT_SECONDS = 2


def with_hooks(settings: Json, site: str, token: str, folder: str, tools: list[str]) -> Json:
    # Percent-encoded, since the client expands `$` in a header.
    headers = {"Authorization": f"Bearer {token}", PROJECT_HEADER: quote(folder), TOOLS_HEADER: quote(",".join(tools))}
    hook = {"type": "http", "url": site + HOOK_PATH, "timeout": TIMEOUT_SECONDS, "headers": headers}
    hooks = without_hooks(settings).get("hooks", {})
    for name in KINDS:
        # Only a shell command can be redirected, so that no other call need wait.
        group = {"matcher": "Bash", "hooks": [hook]} if name == "PreToolUse" else {"hooks": [hook]}
        hooks = hooks | {name: [*hooks.get(name, []), group]}
    return settings | {"hooks": hooks}


def without_hooks(settings: Json) -> Json:
    """What held only our hooks goes with them. All else stays as it is."""
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(name, []), list) for name in KINDS):
        raise InputError('"hooks" must be an object with a list for each event.')
    kept = {}
    for name, groups in hooks.items():
        rest = [left for group in groups for left in _without_ours(group)] if name in KINDS else groups
        if rest or not groups:
            kept[name] = rest
    if hooks and not kept:
        return {key: value for key, value in settings.items() if key != "hooks"}
    return settings | {"hooks": kept} if hooks else settings


def installed_token(settings: Json) -> str:
    for groups in mapping(settings.get("hooks")).values():
        for group in mappings(groups):
            for hook in filter(_is_ours, mappings(group.get("hooks"))):
                return text(mapping(hook.get("headers")).get("Authorization")).removeprefix("Bearer ")
    return ""


def _without_ours(group: Json) -> list[Json]:
    if not any(map(_is_ours, mappings(mapping(group).get("hooks")))):
        return [group]
    others = [hook for hook in group["hooks"] if not _is_ours(hook)]
    return [group | {"hooks": others}] if others else []


def _is_ours(hook: object) -> bool:
    return text(mapping(hook).get("url")).endswith(HOOK_PATH)
