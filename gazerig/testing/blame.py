"""Calling a user's function, and saying what is wrong with it."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from gazerig.geometry.vectors import FloatArray

type Case = Mapping[str, Any]
"""A function's arguments, in order and by name."""
UNKNOWN = "none of the usual mistakes gives these answers"


def broken(law: str, case: Case, found: str, cause: str = UNKNOWN) -> AssertionError:
    given = ", ".join(f"{name} = {shown(value)}" for name, value in case.items())
    return AssertionError(
        f"Broken law: {law}.\nSmallest failing input: {given}\n{found}\nLikely cause: {cause}."
    )


def shown(value: Any) -> str:
    if isinstance(value, np.ndarray | float):
        return str((np.round(value, 4) + 0).tolist())
    if hasattr(value, "__dataclass_fields__"):
        fields = ", ".join(f"{name}={shown(each)}" for name, each in vars(value).items())
        return f"{type(value).__name__}({fields})"
    return str(value)


def answer(function: Callable[..., Any], case: Case, shape: tuple[int, ...]) -> FloatArray:
    """It gets copies, as many such functions normalise their arguments in place."""
    law = f"the answer is {' by '.join(map(str, shape))} finite numbers"
    try:
        with np.errstate(all="ignore"):
            given = function(*deepcopy(list(case.values())))
    except Exception as error:
        cause = "it expects other arguments; wrap it in a lambda that converts them"
        raise broken(law, case, f"It raised {error!r}", cause) from error
    try:
        numbers = np.asarray(given, float).squeeze()
    except (TypeError, ValueError, RuntimeError) as error:
        cause = "NumPy cannot read it; wrap it in a lambda that returns an array"
        raise broken(law, case, f"It gave a {type(given).__name__}", cause) from error
    if numbers.shape != shape:
        raise broken(law, case, f"It gave the shape {numbers.shape}", "it returns something else")
    if not np.isfinite(numbers).all():
        cause = "a division by zero, or an arcsine of more than 1"
        raise broken(law, case, f"It gave {shown(numbers)}", cause)
    return numbers


def likely_cause(
    mistakes: Mapping[str, Callable[..., Any]],
    cases: list[Case],
    answers: list[FloatArray],
    tolerance: float,
) -> str:
    """The first mistake that would give every one of these answers."""
    for cause, mistaken in mistakes.items():
        theirs = [mistaken(*case.values()) for case in cases]
        if np.allclose(theirs, answers, rtol=0, atol=tolerance):
            return cause
    return UNKNOWN
