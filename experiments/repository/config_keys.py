"""A text under a key of a YAML, JSON or TOML file. A key is a path, such as `support.messages.0.content`."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from experiments.errors import InputError, suggestion
from experiments.problems.rows import steps

Rewrites = Iterator[tuple[int, int, str]]
JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
YAML_BLOCK = re.compile(r"([|>])[-+\d]*([^\r\n]*)\r?\n(?: *\r?\n)*( *)")


def read_json(file: str, key: str) -> str:
    try:
        return _text(json.loads(file), key)
    except ValueError as error:
        raise InputError(f"it is not valid JSON: {error}.") from None


def json_rewrites(file: str, key: str, text: str) -> Rewrites:
    """Each string that equals the old text is offered, and only the one under the key will read back right."""
    old, literal = read_json(file, key), json.dumps(text, ensure_ascii=file.isascii() and "\\u" in file)
    yield from ((*found.span(), literal) for found in JSON_STRING.finditer(file) if json.loads(found[0]) == old)


def read_toml(file: str, key: str) -> str:
    try:
        return _text(tomllib.loads(file), key)
    except ValueError as error:
        raise InputError(f"it is not valid TOML: {error}.") from None


def toml_rewrites(file: str, key: str, text: str) -> Rewrites:
    import tomlkit

    old = _under(tomlkit.parse(file), key).as_string()
    quote = old[:3] if old[:3] in ('"""', "'''") else old[0]
    first_break = "\n" * (old[len(quote)] in "\r\n" or text.startswith("\n")) if len(quote) == 3 else ""
    escaped = re.sub(r'[\\\x00-\x08\x0b-\x1f\x7f]|"(?=""|\Z)', lambda found: _escape(found[0]), text)
    literals = [f'"""{first_break}{escaped}"""'] if len(quote) == 3 else []
    literals.append('"' + re.sub(r'["\\\x00-\x1f\x7f]', lambda found: _escape(found[0]), text) + '"')
    if quote[0] == "'":
        literals.insert(0, f"{quote}{first_break}{text}{quote}")
    for literal in literals:
        yield from ((*found.span(1), literal) for found in re.finditer(f"(?=({re.escape(old)}))", file))


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1].replace("\x7f", "\\u007f")


def read_yaml(file: str, key: str) -> str:
    node = _yaml_path(file, key)[-1]
    if node.tag != "tag:yaml.org,2002:str":
        raise InputError(f"{key} is not plain text.")
    return str(node.value)


def yaml_rewrites(file: str, key: str, text: str) -> Rewrites:
    path = _yaml_path(file, key)
    node = path[-1]
    start, end = node.start_mark.index, node.end_mark.index
    if file[start] in "&!":
        raise InputError(f"{key} has an anchor or a tag, so other keys may share it. Give it a plain text of its own.")
    if _is_shared(path):
        raise InputError(f"{key} is in a part that other keys share through an anchor. Give it a text of its own.")
    if block := YAML_BLOCK.match(file, start):
        end = start + len(file[start:end].rstrip())
        style, remark, indent = block.groups()
        body = text.rstrip("\n")
        chomping = "-" if body == text else "+" if file[start + 1] == "+" else ""
        # In a folded block, a line break is written as an empty line.
        bodies = [(">", re.sub(r"(?m)^(\S.*\n+)(?=\S)", "\\1\n", body))] if style == ">" else []
        for sign, lines in [*bodies, ("|", body)]:
            yield start, end, f"{sign}{chomping}{remark}\n" + re.sub(r"(?m)^(?=.)", indent, lines)
        yield start, end, _yaml_quoted(text) + remark
        return
    if "\n" not in text and node.style != '"':
        if not node.style:
            yield start, end, text
        yield start, end, "'" + text.replace("'", "''") + "'"
    yield start, end, _yaml_quoted(text)


def _yaml_quoted(text: str) -> str:
    import yaml

    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**31).rstrip("\n")


def _yaml_path(file: str, key: str) -> list[Any]:
    """From the top down. Nodes know their place, and no tag elsewhere in the file has to be understood."""
    import yaml

    try:
        node = yaml.compose(file, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        raise InputError(f"{f'line {mark.line + 1}' if mark else 'it'} is not valid YAML: {problem}.") from None
    path = [node]
    for step in steps(key):
        children = node.value if isinstance(node, yaml.CollectionNode) else None
        if isinstance(node, yaml.MappingNode):
            holders = {str(name.value): (holder, value) for holder in _merged(node, {}) for name, value in holder.value}
            holder, node = _child(holders, step, key)
            path.append(holder)
        else:
            node = _child(children, step, key)
        path.append(node)
    return path


def _merged(mapping: Any, seen: dict[int, Any]) -> list[Any]:
    """The mapping and those that it takes keys from with `<<`, the one that prevails last."""
    seen[id(mapping)] = mapping
    for name, value in mapping.value:
        if name.tag == "tag:yaml.org,2002:merge":
            for other in value.value if value.id == "sequence" else [value]:
                if other.id == "mapping" and id(other) not in seen:
                    _merged(other, seen)
    return list(seen.values())[::-1]


def _is_shared(path: list[Any]) -> bool:
    """An alias is the very node that its anchor names."""
    uses, waiting = Counter[int](), [path[0]]
    while waiting:
        node = waiting.pop()
        uses[id(node)] += 1
        if uses[id(node)] == 1 and node.id != "scalar":
            waiting += node.value if node.id == "sequence" else [value for _, value in node.value]
    return any(uses[id(node)] > 1 for node in path)


def _text(document: Any, key: str) -> str:
    if not isinstance(text := _under(document, key), str):
        raise InputError(f"{key} is not plain text.")
    return text


def _under(document: Any, key: str) -> Any:
    for step in steps(key):
        document = _child(document, step, key)
    return document


def _child(parent: Any, step: str, key: str) -> Any:
    if isinstance(parent, dict | list):
        with suppress(LookupError, ValueError):
            return parent[step] if isinstance(parent, dict) else parent[int(step)]
    raise InputError(f"it has no key {key}. {suggestion(step, parent) if isinstance(parent, dict) else ''}".strip())
