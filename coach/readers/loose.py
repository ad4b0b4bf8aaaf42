"""Taking values out of other programs' JSON, in which any field may be missing or of another type."""

import json
import posixpath
import re
from datetime import UTC, datetime
from typing import Any

import orjson

Json = dict[str, Any]
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def parse(data: bytes | str) -> Json:
    """The object in `data`, or an empty one."""
    try:
        return mapping(orjson.loads(data))
    except ValueError:
        pass
    try:
        # JavaScript clients cut strings through surrogate pairs, which orjson refuses.
        return mapping(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def label(value: object, limit: int = 200) -> str:
    """A short line that any database and terminal can take."""
    line = text(value)[:limit]
    return line if line.isprintable() else UNPRINTABLE.sub("\ufffd", line)


def content_text(value: object) -> str:
    """Content comes as a string or as a list of blocks."""
    return text(value) or "\n".join(text(block.get("text")) for block in mappings(value))


def file_path(value: object, folder: str) -> str:
    """One spelling for a file, however the agent wrote it."""
    path, folder = label(value, 500).replace("\\", "/"), folder.replace("\\", "/")
    return path and posixpath.normpath(path if path[1:3] == ":/" else posixpath.join(folder, path))


def moment(value: object, otherwise: datetime) -> datetime:
    try:
        at = datetime.fromisoformat(text(value)).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        return otherwise
    return at if 2000 <= at.year < 3000 else otherwise
