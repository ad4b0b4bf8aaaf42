import re
from pathlib import Path

from django.db import transaction

from coach.coaching import project_at
from coach.install.discovery import find_tools
from coach.install.hooks import installed_token, with_hooks, without_hooks
from coach.install.settings_file import SettingsFile
from coach.readers.loose import Json, label
from coach.toolbox import set_installed
from experiments.access import tokens
from experiments.access.models import Token, hashed
from experiments.access.roles import local_owner
from experiments.errors import InputError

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


def _without_ours(file: SettingsFile, settings: Json) -> Json:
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
