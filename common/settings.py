"""Settings: frozen, validated records, read from TOML, with errors that name the key and fix."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from gazerig.common.errors import InputError

type Table = dict[str, Any]
MAX_FILE_BYTES = 1_000_000
BARE_WORD = re.compile(
    r"(?<=[\[,])\s*(?!(?:true|false)\b)([^-+\d\s\[\]{}\"',][^\[\]{},]*?)\s*(?=[],])"
)
CODE_PATH = re.compile(r"(.+\.py|\w+(?:\.\w+)*):(\w+)")


class NotAListError(InputError):
    pass


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, table: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate a table. `prefix` is where it sits in the user's file, such as "test."."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise _explain(cls, error.errors()[0]).under(prefix) from None

    @classmethod
    def own_keys(cls, table: Mapping[str, Any]) -> Table:
        """The part of a wider table that this class knows."""
        return {key: value for key, value in table.items() if key in cls.model_fields}

    def table(self) -> Table:
        return self.model_dump(mode="json", exclude_none=True)


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"the low end comes first; use [{span[1]:g}, {span[0]:g}]")
    return span


def as_pair(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float) else value


T = TypeVar("T")
Span = Annotated[tuple[T, T], BeforeValidator(as_pair), AfterValidator(_ordered)]
"""[low, high], drawn from uniformly; or one number."""


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Strict, or `true` would pass as 1.
Number = Annotated[float, Field(strict=True)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]


def read_toml(
    name_or_path: str | Path, builtin_folder: Path, kind: str, relative_to: Path = Path()
) -> Table:
    """A built-in file by name, or else the user's own by path."""
    builtins = {path.stem: path for path in sorted(builtin_folder.glob("*.toml"))}
    path = builtins.get(str(name_or_path), relative_to / name_or_path)
    if not path.is_file():
        raise InputError(
            f"{name_or_path}: no such {kind}; give a TOML file or one of: {', '.join(builtins)}"
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a {kind} file is at most 1 MB; is this the right file?")
    try:
        if not (text := path.read_text(encoding="utf-8-sig")).strip():
            raise InputError(f"{path}: is empty; was it saved?")
        return anchor_paths(tomllib.loads(text), path.parent)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def anchor_paths(table: Mapping[str, Any], folder: Path) -> Table:
    """Make each path absolute, so that it means the same from anywhere."""

    def anchored(key: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return anchor_paths(value, folder)
        value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers and arrays
        if isinstance(value, list | tuple | range):
            return [anchored(key, item) for item in value]
        if not isinstance(value, str | Path) or not value:
            return value
        name = key.rpartition(".")[2]
        is_named = name in ("scene", "maps") and not re.fullmatch(r"[\w-]+", str(value))
        code = CODE_PATH.fullmatch(str(value))
        if (
            is_named
            or name.endswith(("_file", "folder", "dataset"))
            or (name == "model" and not code)
        ):
            return str((folder / Path(value).expanduser()).resolve())
        if name in ("trunk", "model", "kind") and code:
            file = code[1] if code[1].endswith(".py") else code[1].replace(".", "/") + ".py"
            return f"{(folder / file).resolve()}:{code[2]}" if (folder / file).exists() else value
        return str(value)

    return {key: anchored(key, value) for key, value in table.items()}


def parse_assignment(text: str) -> Table:
    """`a.b=1` as a nested table."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text}: write KEY=VALUE, such as train.samples=50000")
    # A shell strips quotes, so what cannot be a number, list or table is taken as text.
    is_text = re.match(r"[^-+\d\[{\"']", value.strip())
    quoted = show(value.strip()) if is_text else BARE_WORD.sub(lambda word: show(word[1]), value)
    for attempt in (text, f"{key}={quoted}"):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(attempt)
    if "," in value and not value.strip().startswith(("[", "{")):
        raise InputError(f"{key.strip()}: put a list in brackets, as in [{value.strip()}]")
    raise InputError(
        f"{key.strip()}: {value.strip() or 'nothing'} is not a TOML value; write a number, "
        "true or false, a list such as [0, 300], or text in quotes: 'KEY=\"text\"'"
    )


def merge(*tables: Mapping[str, Any]) -> Table:
    """Later tables win, key by key. Lists are replaced whole."""
    merged: Table = {}
    for table in tables:
        for key, value in table.items():
            both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def flatten(table: Mapping[str, Any], prefix: str = "") -> Table:
    """{"a": {"b": 1}} -> {"a.b": 1}."""
    flat: Table = {}
    for key, value in table.items():
        is_table = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def nest(dotted: Mapping[str, Any]) -> Table:
    """{"a.b": 1} -> {"a": {"b": 1}}."""
    tables = []
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        tables.append(value)
    return merge(*tables)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each dotted key that differs."""
    before, after = flatten(old), flatten(new)
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def show(value: Any) -> str:
    """A value as a user would type it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    return "unset" if value is None else json.dumps(_whole(value), ensure_ascii=False, default=str)


def fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key of a model, sections included, with its pydantic field."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for option in (field.annotation, *get_args(field.annotation)):
            if isinstance(option, type) and issubclass(option, BaseModel):
                yield from fields(option, f"{prefix}{name}.")


def _explain(model: type[BaseModel], error: ErrorDetails) -> InputError:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    known = dict(fields(model))
    if error["type"] == "extra_forbidden":
        unknown = next(iter(flatten(nest({key: error["input"]}))), key)
        return InputError("unknown key", key=unknown, fix=_suggest(unknown, key, list(known)))
    if error["type"] == "value_error":
        cause = error["ctx"]["error"]
        explained = cause if isinstance(cause, InputError) else InputError(str(cause))
        return explained.under(f"{key}.") if key else explained

    in_list = bool(error["loc"]) and isinstance(error["loc"][-1], int)
    if error["type"] in ("missing", "too_short"):
        in_list |= error["type"] == "too_short"
        problem = f"{error['input']} is too short" if in_list else "this key is required"
    elif error["type"] == "too_long":
        problem = f"takes at most {error['ctx']['max_length']:,} items"
    else:
        expected = {"tuple_type": "a list", "model_type": "a table", "dict_type": "a table"}
        wanted = expected.get(error["type"])
        message = f"should be {wanted}" if wanted else error["msg"].removeprefix("Input ")
        problem = f"{message[0].lower()}{message[1:]}; got {show(error['input'])}"
        is_shape = in_list and error["type"].endswith("_type") and wanted != "a table"
        problem = f"each item {problem}" if is_shape else problem
    default = known[key].default if key in known else None
    if isinstance(default, BaseModel):
        problem += f" (set its keys, such as {key}.{next(iter(dict(default)))})"
    elif isinstance(default, tuple | int | float | str) and default != ():
        problem += f" (such as {show(default)})"
    return (NotAListError if error["type"] == "tuple_type" else InputError)(problem, key=key)


def _suggest(unknown: str, key: str, known: list[str]) -> str:
    section, _, name = key.rpartition(".")
    siblings = [other for other in known if other.rpartition(".")[0] == section]
    leaves = [other for other in known if not any(k.startswith(f"{other}.") for k in known)]
    close = (
        difflib.get_close_matches(unknown, leaves, n=1, cutoff=0.9)
        or difflib.get_close_matches(key, siblings, n=1, cutoff=0.85)
        or [other for other in leaves if other.rpartition(".")[2] == name]
        or difflib.get_close_matches(unknown, leaves, n=1, cutoff=0.7)
    )
    return f"did you mean {close[0]}?" if close else f"use one of: {', '.join(siblings)}"
