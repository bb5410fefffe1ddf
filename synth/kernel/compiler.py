"""How kernel functions are compiled, and how records reach them."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

from gazerig.geometry import optics
from gazerig.synth.scene import head_file

type Real = Any
"""A float32 in the kernel. While a record is being filled, an array over frames."""
type Whole = Any
"""An integer of any width."""
type Floats = NDArray[np.float32]
type Bytes = NDArray[np.uint8]

# The kernel's own files, and the two from which it takes constants.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCES += [Path(optics.__file__), Path(head_file.__file__)]
SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()
"""numba's cache watches one file, but keys on closures too. Entry points close over this."""

_OPTIONS = {"fastmath": True, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile into the caller, with every float literal and named float a float32.

    One float64 `0.5` would promote the arithmetic around it and halve the speed. A name is rebound
    in the function's module, where numba looks it up, so it must be set above the function.
    """
    code, names = function.__code__, function.__globals__
    names.update({n: np.float32(names[n]) for n in code.co_names if type(names.get(n)) is float})
    constants = tuple(np.float32(c) if type(c) is float else c for c in code.co_consts)
    function.__code__ = code.replace(co_consts=constants)
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """An inlined function of plain arithmetic, for the labels and meshes to run on arrays."""
    return function.py_func  # type: ignore[attr-defined]


def entry_point[F: Callable[..., Any]](function: F) -> F:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder that it may write to
        return njit(**_OPTIONS)(function)


def pack(record: tuple[Any, ...]) -> Floats:
    """A record of arrays, broadcast together, as float32 rows with one column a field."""
    return np.stack(np.broadcast_arrays(*_leaves(record)), axis=-1, dtype=np.float32)


def _leaves(record: tuple[Any, ...]) -> Iterator[Any]:
    for field in record:
        yield from _leaves(field) if isinstance(field, tuple) else [field]


def blank(record_type: Any) -> Any:
    """A record of float32 zeros, which tells `unpack` what to build."""
    kinds = record_type.__annotations__.values()
    return record_type(*(np.float32(0) if kind is Real else blank(kind) for kind in kinds))


@intrinsic
def unpack(_context: Any, row: Any, like: Any) -> Any:
    """One row of `pack` as a record again. Its fields then sit in registers, not in memory."""

    def load(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(row)(context, builder, arguments[0]).data
        pointer = builder.bitcast(data, context.get_value_type(like).as_pointer())
        return builder.load(pointer, align=4)

    return like(row, like), load
