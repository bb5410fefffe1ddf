"""Options and error handling that the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

SceneName = Annotated[
    str, typer.Argument(metavar="SCENE", help="nir, supplement, two-lights, or a TOML file.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Picks the people and frames.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A dotted key and a TOML value. May repeat."),
]


def parse_changes(assignments: list[str] | None) -> dict[str, Any]:
    from gazerig.common.settings import merge, parse_assignment

    return merge(*map(parse_assignment, assignments or []))


@contextmanager
def one_line_errors() -> Iterator[None]:
    from gazerig.common.errors import InputError

    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo(
            "stopped; a study, training, render or import carries on if you run it again", err=True
        )
        raise typer.Exit(130) from None
