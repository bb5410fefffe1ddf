"""The source files that a module needs, found by reading its imports rather than running them."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from gazerig.common.digests import digest_of, remembered, text_digest

PACKAGE = "gazerig"


def imported_by(roots: Mapping[str, Path], wanted: Callable[[str, Path], bool]) -> dict[str, Path]:
    """By name: the roots, and each wanted module that they lead to, even from inside a function."""
    found, waiting, tried = dict(roots), list(roots), set(roots)
    while waiting:
        path = found[name := waiting.pop()]
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        imports = _imports(path.read_bytes(), package) if path.suffix == ".py" else set()
        for other in {each for full in (name, *imports) for each in _lineage(full)} - tried:
            tried.add(other)
            if (file := find_module(other)) and wanted(other, file):
                found[other] = file
                waiting.append(other)
    return dict(sorted(found.items()))


def find_module(name: str) -> Path | None:
    return _locate(name)[0]


@remembered()
def code_digests(module: str, without: tuple[str, ...] = ()) -> dict[str, str]:
    """Of the parts of gazerig that one of its modules can run, by subpackage."""
    root = find_module(module)
    assert root
    parts: dict[str, list[str]] = {}
    files = imported_by(
        {module: root}, lambda name, _: name.startswith(f"{PACKAGE}.") and name not in without
    )
    for name, path in files.items():
        parts.setdefault(name.split(".")[1], []).append(text_digest(path.read_bytes()))
    return {part: digest_of(*digests) for part, digests in parts.items()}


def code_digest(module: str) -> str:
    return digest_of(*code_digests(module).values())


def _lineage(name: str) -> Iterator[str]:
    """Importing a module runs the packages above it too."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def _locate(name: str) -> tuple[Path | None, list[Path]]:
    """Its file, and the folders of its submodules. `find_spec` would import its parents."""
    parent, _, last = name.rpartition(".")
    if name == PACKAGE:
        return None, list(map(Path, sys.modules[PACKAGE].__path__))
    if not parent:
        specs = (f.find_spec(name, None) for f in sys.meta_path if hasattr(f, "find_spec"))
        if name in sys.stdlib_module_names or not (spec := next(filter(None, specs), None)):
            return None, []
        file = Path(spec.origin) if spec.has_location and spec.origin else None
        folders = list(map(Path, spec.submodule_search_locations or ()))
        return file if file and file.is_file() else None, folders
    places = [folder / last for folder in _locate(parent)[1]]
    files = (file for p in places for file in (p / "__init__.py", p.with_name(f"{last}.py")))
    return next(filter(Path.is_file, files), None), list(filter(Path.is_dir, places))


@lru_cache(maxsize=1024)
def _imports(source: bytes, package: str) -> set[str]:
    """With each `from a import b` as `a.b`, which may or may not be a module."""
    try:
        waiting: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError):  # importing it will say so
        return set()
    names = set[str]()
    while waiting:
        match node := waiting.pop():
            case ast.Import():
                names.update(alias.name for alias in node.names)
            case ast.ImportFrom():
                above = package.rsplit(".", node.level - 1)[0] if node.level else ""
                names.update(
                    ".".join(filter(None, [above, node.module, alias.name])) for alias in node.names
                )
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                waiting += node.orelse
            case _:
                waiting += (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
    return names
