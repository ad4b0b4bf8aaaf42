"""Follows a module's imports through the user's own code without running any of it, and prints what it found.

Arguments: the module, the function and the folders to import from.
"""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

STANDARD_LIBRARY = Path(os.__file__).parent
INSTALLED = {"site-packages", "dist-packages"}
COMPUTED_IMPORT = re.compile(rb"\b(import_module|__import__|spec_from_file_location|run_path|iter_modules)\b")


class ImportSearch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: set[Path] = set()
        self.packages: set[str] = set()  # Installed ones, as name-version.
        self.looked_at: set[Path] = set()  # What could change the result if it appeared or changed.
        self.added_roots: list[Path] = []
        self.names: set[str] = set()
        self.unread: list[Path] = []

    def follow(self) -> None:
        while self.unread:
            self.read(self.unread.pop())

    def find(self, name: str) -> list[Path]:
        """The files that importing the name would run, outermost package first."""
        self.names.add(name)
        top, *rest = name.split(".")
        places = [root / top for root in self.added_roots]
        found = []
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top)
            if spec is None:
                places.append(self.folder / top)
            elif spec.submodule_search_locations:
                places += portions_with(rest[:1], [Path(place) for place in spec.submodule_search_locations])
            elif spec.has_location and spec.origin:
                places.append(Path(spec.origin).with_name(top))
        for place in places:
            if INSTALLED.intersection(place.parts):
                self.looked_at.add(place.parent)
                self.packages.update(info.stem for info in place.parent.glob(f"{top}-*.dist-info"))
            if INSTALLED.intersection(place.parts) or STANDARD_LIBRARY in place.parents:
                found.append(place)
            else:
                found += self.descend(place, rest)
        return found

    def descend(self, place: Path, parts: list[str]) -> list[Path]:
        options = [place / "__init__.py", place.parent / f"{place.name}.py"]
        self.looked_at.update(options)
        found = [path for path in options if path.is_file()][:1] or sorted(place.parent.glob(f"{place.name}.*so"))
        for path in found:
            self.add(path)
        return found + (self.descend(place / parts[0], parts[1:]) if parts and place.is_dir() else [])

    def add(self, path: Path) -> None:
        if path not in self.files:
            self.files.add(path)
            self.unread.append(path)

    def read(self, path: Path) -> None:
        try:
            source = path.read_bytes()
            nodes = list(ast.walk(ast.parse(source)))
        except (OSError, SyntaxError, ValueError):
            return  # It counts, and importing it will say what is wrong.
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        texts = [text for text in texts if re.fullmatch(r"[\w./ -]{1,200}", text)]
        if re.search(rb"\bsys\.path\b|\baddsitedir\b", source):
            self.add_roots(path, texts)
        if COMPUTED_IMPORT.search(source):
            self.add_computed(path, texts)
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.find(alias.name)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    parts = [*filter(None, (node.module or "").split(".")), alias.name.replace("*", "__init__")]
                    if not node.level:
                        self.find(".".join(parts))
                    elif node.level < len(path.parents):
                        self.descend(path.parents[node.level - 1], parts)

    def places_named(self, path: Path, texts: list[str]) -> list[Path]:
        """Where a path that this file puts together could lead."""
        bases = [self.folder, *list(path.parents)[:4]]
        halves = filter(os.path.isdir, {base / text for base in bases for text in ["", *texts]})
        places = {Path(os.path.normpath(half / text)) for half in halves for text in ["", *texts]}
        return sorted(filter(os.path.exists, places))

    def add_roots(self, path: Path, texts: list[str]) -> None:
        self.added_roots += [place for place in self.places_named(path, texts) if place.is_dir()]
        for name in list(self.names):
            self.find(name)

    def add_computed(self, path: Path, texts: list[str]) -> None:
        """The name is known only at run time, so every module counts that is beside the file or named in it."""
        folders = {path.parent}
        for text in texts:
            if re.fullmatch(r"\w+(\.\w+)*\.?", text):
                folders.update(file.parent for file in self.find(text.rstrip("."))[-1:] if file.name == "__init__.py")
                folders.add(self.folder / text.replace(".", "/"))
        for folder in filter(os.path.isdir, folders):
            self.looked_at.add(folder)
            for file in folder.glob("*.py"):
                self.add(file)
        for place in self.places_named(path, texts):
            if place.suffix == ".py":
                self.add(place)


def portions_with(names: list[str], portions: list[Path]) -> list[Path]:
    """A namespace package may be spread over several folders, and the first that has a module hides the others."""
    files = [file for name in names for file in (f"{name}.py", f"{name}/__init__.py")]
    return [portion for portion in portions if any((portion / file).is_file() for file in files)][:1] or portions


def fault(found: list[Path], module: str, function: str) -> str:
    leaf = module.rpartition(".")[2]
    if found and found[-1].suffix != ".py":
        return ""  # It is installed or compiled.
    if not found or leaf not in (found[-1].stem, found[-1].parent.name):
        return f"there is no module {module}"
    source = found[-1].read_bytes()
    try:
        ast.parse(source)
    except SyntaxError as error:
        return f"line {error.lineno} of {found[-1].name} has a syntax error: {error.msg}"
    named = re.search(rb"\b%s\b|import \*|__getattr__" % re.escape(function.partition(".")[0].encode()), source)
    return "" if named else f"{found[-1].name} has no {function}"


def main() -> None:
    module, function, *roots = sys.argv[1:]
    sys.path[:] = [*roots, *(place for place in sys.path if place != str(Path(__file__).parent))]
    search = ImportSearch(Path.cwd())
    found = search.find(module)
    search.follow()
    result = {
        "files": sorted(map(str, search.files)),
        "looked_at": sorted(map(str, search.files | search.looked_at)),
        "versions": ["python-{}.{}".format(*sys.version_info), *sorted(search.packages)],
        "fault": fault(found, module, function),
    }
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main()
