"""Putting the coach's hooks into a project's Claude Code settings, and taking them out."""

import json
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from django.db import transaction

from coach.coaching import project_at
from coach.events import PROGRAMS, capability_of
from coach.hook_settings import installed_token, with_hooks, without_hooks
from coach.readers.loose import Json, label, mapping, parse
from coach.toolbox import set_installed
from experiments.access import tokens
from experiments.access.models import Token, hashed
from experiments.access.roles import local_owner
from experiments.errors import InputError

MARK = "# Kibitzer's coach keeps a token in this file:\n"
SITE = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", re.ASCII)


@transaction.atomic
def install(folder: Path, site: str, token: str | None = None) -> Json:
    """`token` is for a site that has a database of its own; otherwise one is made here."""
    site = site.rstrip("/")
    if not SITE.fullmatch(site):
        raise InputError(f"The site's address must look like http://127.0.0.1:8421, with no path, not {site}.")
    if token is not None and not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise InputError("That is not a token. Make one with the scope coach, on the site's Tokens page.")
    if token and tokens.find_token(token) and not _is_coach_token(token):
        raise InputError("That token can do more than report events. Make one with the scope coach.")
    file = SettingsFile(folder)
    settings = file.read()
    _without_ours(file, settings)
    file.keep_out_of_git()
    present, name, tools = installed_token(settings), label(str(folder), 500), find_tools(folder)
    if not token:
        token = present if _is_coach_token(present) else _new_token(name)
    if token != present:
        _revoke(present)
    set_installed(project_at(name), tools)
    file.write(with_hooks(settings, site, token, name, tools))
    return {"settings": str(file.path), "url": site, "tools": tools}


@transaction.atomic
def uninstall(folder: Path) -> Json:
    file = SettingsFile(folder)
    settings = file.read()
    rest = _without_ours(file, settings)
    if rest != settings:
        _revoke(installed_token(settings))
        file.restore(rest)
    return {"settings": str(file.path), "removed": rest != settings}


def _without_ours(file: "SettingsFile", settings: Json) -> Json:
    try:
        return without_hooks(settings)
    except InputError as error:
        raise InputError(f"{file.path}: {error} Nothing was changed.") from None


def _is_coach_token(secret: str) -> bool:
    token = tokens.find_token(secret)
    return token is not None and token.scope == Token.Scope.COACH


def _new_token(folder: str) -> str:
    name = "".join(filter(str.isprintable, f"Coach in {folder[-80:]}"))
    return tokens.create_token(local_owner(), name, Token.Scope.COACH)


def _revoke(secret: str) -> None:
    tokens.revoke(Token.objects.filter(digest=hashed(secret), scope=Token.Scope.COACH))


class SettingsFile:
    """`.claude/settings.local.json`, which holds a token once the coach is installed and must stay out of git."""

    def __init__(self, folder: Path) -> None:
        self.path = (folder / ".claude" / "settings.local.json").resolve()
        self.ignore_file = self.path.with_name(".gitignore")
        self.ignore_lines = f"\n{MARK}/{self.path.name}\n".encode()
        # An ignore file of our own making hides itself too, so that `git status` shows nothing new.
        self.own_ignore_file = b"/.gitignore\n" + self.ignore_lines

    def read(self) -> Json:
        try:
            settings = json.loads(self.path.read_bytes().strip() or "{}") if self.path.exists() else {}
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.path} is not valid JSON ({error}). Nothing was changed.") from None
        if not isinstance(settings, dict):
            raise InputError(f"{self.path} must hold a JSON object. Nothing was changed.")
        return settings

    def write(self, settings: Json) -> None:
        """All at once, and readable by its owner alone."""
        content = json.dumps(settings, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            draft = Path(scratch, self.path.name)
            draft.touch(0o600)
            draft.write_bytes(content)
            draft.replace(self.path)

    def keep_out_of_git(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        tracked = ["git", "ls-files", "--error-unmatch", "--", self.path.name]
        if shutil.which("git") and not subprocess.run(tracked, cwd=self.path.parent, capture_output=True).returncode:
            raise InputError(
                f"git tracks {self.path}, so that the coach's token would be committed. "
                "Untrack it with `git rm --cached`, then install again."
            )
        if not self.ignore_file.exists():
            self.ignore_file.write_bytes(self.own_ignore_file)
        elif self.ignore_lines not in (present := self.ignore_file.read_bytes()):
            self.ignore_file.write_bytes(present + self.ignore_lines)

    def restore(self, settings: Json) -> None:
        if settings:
            self.write(settings)
        else:
            self.path.unlink()
        present = self.ignore_file.read_bytes() if self.ignore_file.exists() else b""
        if present == self.own_ignore_file:
            self.ignore_file.unlink()
        elif self.ignore_lines in present:
            self.ignore_file.write_bytes(present.replace(self.ignore_lines, b""))
        with suppress(OSError):  # Only an empty folder goes.
            self.path.parent.rmdir()


def find_tools(folder: Path) -> list[str]:
    """The special tools that Claude Code will have in a project, as far as its settings and PATH tell."""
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
