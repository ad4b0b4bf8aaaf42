"""The special tools that Claude Code will have in a project, as far as its settings and PATH tell."""

import shutil
from pathlib import Path

from coach.capabilities import PROGRAMS, capability_of
from coach.readers.loose import Json, label, mapping, parse


def find_tools(folder: Path) -> list[str]:
    user = _read(Path.home() / ".claude.json")
    holders = [_read(folder / ".mcp.json"), user, mapping(mapping(user.get("projects")).get(str(folder)))]
    settings = [_read(folder / ".claude" / name) for name in ("settings.json", "settings.local.json")]
    settings.append(_read(Path.home() / ".claude" / "settings.json"))
    disabled = {name for source in [*settings, *holders] for name in _names(source, "disabledMcpjsonServers")}
    servers = [
        f"mcp__{name}" for holder in holders for name in mapping(holder.get("mcpServers")) if name not in disabled
    ]
    # A server's tools are listed nowhere, but those that were ever allowed are named in the permissions.
    permissions = [mapping(source.get("permissions")) for source in settings]
    denied = {name for source in permissions for name in _names(source, "deny")}
    allowed = [
        name for source in permissions for name in _names(source, "allow") if name.rpartition("__")[0] in servers
    ]
    found = [name for name in PROGRAMS if shutil.which(name)] + servers + allowed
    first = {capability_of(name): label(name) for name in reversed(found) if name not in denied}
    return sorted(name for capability, name in first.items() if capability)


def _read(path: Path) -> Json:
    return parse(path.read_bytes()) if path.is_file() else {}


def _names(source: Json, key: str) -> list[str]:
    names = source.get(key)
    return list(map(label, names)) if isinstance(names, list) else []
