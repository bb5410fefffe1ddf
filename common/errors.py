"""The error for what a user can mend."""

from typing import Self


class InputError(ValueError):
    """Something that the user can mend. It reads `KEY: PROBLEM: FILE; FIX`."""

    def __init__(self, problem: str, *, key: str = "", file: object = "", fix: str = "") -> None:
        self.problem, self.key, self.file, self.fix = problem, key, str(file), fix

    def __str__(self) -> str:
        return _join("; ", _join(": ", self.key, self.problem, self.file), self.fix)

    @property
    def reason(self) -> str:
        """The same for every file that has this problem."""
        return _join("; ", self.problem, self.fix)

    def under(self, prefix: str) -> Self:
        """With its key as it is spelt in a wider table, such as after `test.`."""
        self.key = prefix + self.key if self.key else prefix.rstrip(".: ")
        return self


def _join(between: str, *parts: str) -> str:
    return between.join(filter(None, parts))
