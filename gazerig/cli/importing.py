"""The command that brings in other tools' datasets."""

from pathlib import Path
from typing import Annotated

import typer

from gazerig.cli.common import one_line_errors


def import_(
    kind: Annotated[str, typer.Argument(help="unityeyes, mpiigaze, mpiifacegaze or gazecapture.")],
    source: Annotated[Path, typer.Argument(help="Its folder, as it was downloaded or written.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this import's own.")],
) -> None:
    """Turn another tool's data into a dataset. Run it again to resume."""
    with one_line_errors():
        import pandas as pd

        from gazerig.synth.recordings import LABELS
        from gazerig.train3d.importers import import_dataset
        from gazerig.train3d.importers.writer import DROPPED

        frames, dropped = import_dataset(kind, source, out)
        for reason, count in dropped.items():
            typer.echo(f"dropped {count:,}: {reason}")
        if kind == "unityeyes":
            glints = pd.read_csv(out / LABELS, usecols=["left_glint0_x_px", "right_glint0_x_px"])
            typer.echo(f"{glints.notna().to_numpy().mean():.0%} of the eyes show the glint")
        listed = f" ({sum(dropped.values()):,} dropped, listed in {DROPPED})" if dropped else ""
        typer.echo(f"{frames:,} frames{listed}: {out / LABELS}")
