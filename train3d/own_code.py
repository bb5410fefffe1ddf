"""A user's own network, named as `module:name` or `file.py:name`."""

import hashlib
import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from gazerig.synth.settings import InputError

T = TypeVar("T")


def call_own(key: str, path: str, argument: Any, expected: type[T]) -> T:
    module, _, name = path.rpartition(":")
    try:
        if not hasattr(_import(module), name):
            raise InputError(f"{key}: {module} has no {name}")
        made = getattr(_import(module), name)(argument)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{key}: {path} raised {type(error).__name__}: {error}") from error
    if not isinstance(made, expected):
        raise InputError(f"{key}: {path} gives a {type(made).__name__}, not a {expected.__name__}")
    return made


def source_digest(key: str, path: str) -> str:
    """Of the module's own file, so that results of an earlier version of it are not reused."""
    module = path.rpartition(":")[0]
    try:
        file = module if module.endswith(".py") else importlib.util.find_spec(module).origin  # type: ignore[union-attr]
        return hashlib.sha256(Path(str(file)).read_bytes()).hexdigest()[:16]
    except (OSError, ImportError, AttributeError):
        raise InputError(
            f"{key}: there is no module {module}; put it beside the study file, or install it"
        ) from None


@cache
def _import(module: str) -> ModuleType:
    if not module.endswith(".py"):
        return importlib.import_module(module)
    sys.path.append(str(Path(module).parent))  # for the files beside it
    # Under a name of its own, as a user's `models.py` may share its name with another module.
    spec = importlib.util.spec_from_file_location(f"own_{Path(module).stem}", module)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
