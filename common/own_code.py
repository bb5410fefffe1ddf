"""A user's own code, named as `module:name` or `file.py:name`."""

import importlib
import importlib.util
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from gazerig.common.digests import digest_of, remembered, text_digest
from gazerig.common.errors import InputError
from gazerig.common.source_files import PACKAGE, find_module, imported_by

INSTALLED = {"site-packages", "dist-packages"}
STANDARD_LIBRARY = tuple({sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")})


class _Beside:
    """Finds the files beside a user's. Unlike on `sys.path`, the latest folder comes first."""

    def __init__(self) -> None:
        self.folders: list[str] = []
        self.found: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if spec := PathFinder.find_spec(name, self.folders) if path is None else None:
            self.found.add(name)
        return spec

    def turn_to(self, folder: Path) -> None:
        """Another study may have had a file of the same name beside it."""
        for name in [name for name in sys.modules if name.partition(".")[0] in self.found]:
            del sys.modules[name]
        self.folders = list(dict.fromkeys([str(folder), *self.folders]))
        self.found.clear()
        if self not in sys.meta_path:
            sys.meta_path.append(self)


_BESIDE = _Beside()


def load_own(key: str, path: str) -> Any:
    module, _, name = path.rpartition(":")
    with blaming(key, path):
        if not hasattr(_import(module), name):
            raise InputError(f"{module} has no {name}", key=key)
        return getattr(_import(module), name)


@contextmanager
def blaming(key: str, path: str) -> Iterator[None]:
    """A fault in the user's code is theirs to mend."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} raised {type(error).__name__}: {error}", key=key) from error


def call_own[T](key: str, path: str, argument: Any, expected: type[T]) -> T:
    with blaming(key, path):
        made = load_own(key, path)(argument)
    if not isinstance(made, expected):
        raise InputError(
            f"{path} gives a {type(made).__name__}, not a {expected.__name__}", key=key
        )
    return made


def traced[T](paths: Mapping[str, str], build: Callable[[], T]) -> tuple[T, dict[str, str]]:
    """Build from the files as they are now, and give a digest of each that it has or may run.

    The user's modules are hidden meanwhile, so those that are loaded afterwards are the build's.
    """
    named = {key: _file(key, path.rpartition(":")[0]) for key, path in paths.items()}
    hidden = {name: sys.modules.pop(name) for name in _own_modules()}
    beside, files = set(_BESIDE.found), dict[str, Path]()
    _import.cache_clear()  # type: ignore[attr-defined]
    try:
        built = build()
        files = imported_by(_own_modules(), _is_own)
    finally:
        for name in hidden.keys() - files.keys():
            if name.partition(".")[0] not in beside:
                sys.modules.setdefault(name, hidden[name])
    digests = {key: _digest(file) for key, file in named.items()}
    return built, digests | {
        f"module {name} that your code imports": _digest(file)
        for name, file in files.items()
        if file not in named.values()
    }


@remembered()
def load_traced(key: str, path: str) -> tuple[Any, dict[str, str]]:
    """Once for all the arms, as importing a tracker may load its weights."""
    return traced({key: path}, lambda: load_own(key, path))


def _file(key: str, module: str) -> Path:
    importlib.invalidate_caches()
    file = Path(module) if module.endswith(".py") else find_module(module)
    if not file or not file.is_file():
        raise InputError(
            f"there is no module {module}; put it beside the study file, or install it", key=key
        )
    return file


def _digest(file: Path) -> str:
    """An installed module stands for its whole package, whose imports are not followed."""
    whole = next((folder for folder in file.parents if folder.parent.name in INSTALLED), None)
    files = sorted(whole.rglob("*.py")) if whole else [file]
    return digest_of(*(text_digest(each.read_bytes()) for each in files))


def _own_modules() -> dict[str, Path]:
    """Not packages with compiled parts, which cannot be imported twice."""
    files = {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
    }
    own = {name: file for name, file in files.items() if _is_own(name, file)}
    compiled = {name.partition(".")[0] for name, file in own.items() if file.suffix != ".py"}
    return {name: file for name, file in own.items() if name.partition(".")[0] not in compiled}


def _is_own(name: str, file: Path) -> bool:
    return (
        name.partition(".")[0] not in (PACKAGE, "__main__", "__mp_main__")
        and INSTALLED.isdisjoint(file.parts)
        and not str(file).startswith(STANDARD_LIBRARY)
        and file.is_file()
    )


@remembered(1)
def _import(module: str) -> ModuleType:
    if not module.endswith(".py"):
        return importlib.import_module(module)
    _BESIDE.turn_to(Path(module).parent)
    # Under a name of its own, as a user's `models.py` may share its name with another module.
    spec = importlib.util.spec_from_file_location(f"own_{Path(module).stem}", module)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
