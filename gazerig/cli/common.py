"""Options and error handling that the commands share."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gazerig.synth.recordings import Recordings

SceneName = Annotated[
    str,
    typer.Argument(
        metavar="SCENE", help="nir, supplement, two-lights, webcam, headset, or a TOML file."
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Picks the people and frames.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A dotted key and a TOML value. May repeat."),
]
CameraFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="For a video or a folder of frames: its camera file."),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the network's own code, which the model names.")
]
FIXED_ORIGIN = (
    "note: this model keeps each ray's origin at the detected eye and the rough distance, "
    "because targets on one plane cannot show where a ray starts"
)


def count_dropped(dropped: Mapping[int, str], recordings: "Recordings | None") -> None:
    """With no table, the frames go by their numbers."""
    for reason, count in Counter(dropped.values()).items():
        row = next(row for row in dropped if dropped[row] == reason)
        place = f"line {recordings.table.index[row]} of the table" if recordings else f"frame {row}"
        typer.echo(f"left out {count:,}, such as {place}: {reason}", err=True)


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
