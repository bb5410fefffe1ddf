"""The command that brings in other tools' datasets."""

from pathlib import Path
from typing import Annotated

import typer

from gazerig.cli.common import CameraFile, TrustCode, one_line_errors


def import_(
    kind: Annotated[
        str, typer.Argument(help="video, unityeyes, mpiigaze, mpiifacegaze or gazecapture.")
    ],
    source: Annotated[Path, typer.Argument(help="Its file or folder, as it was written.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this import's own.")],
    camera: CameraFile = None,
    model: Annotated[Path | None, typer.Option(help="For a video: finds the eyes.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Turn a video, or another tool's data, into a dataset. Run it again to resume."""
    with one_line_errors():
        import pandas as pd

        from gazerig.common.errors import InputError
        from gazerig.synth.recordings import LABELS
        from gazerig.train3d.importers import import_dataset
        from gazerig.train3d.importers.writer import DROPPED

        if kind.casefold() == "video":
            frames, dropped = _import_video(source, out, camera, model, trust_code)
        elif camera or model:
            raise InputError(f"--camera and --model: are for video, not {kind}; leave them out")
        else:
            frames, dropped = import_dataset(kind, source, out)
        for reason, count in dropped.items():
            typer.echo(f"dropped {count:,}: {reason}")
        if kind == "unityeyes":
            glints = pd.read_csv(out / LABELS, usecols=["left_glint0_x_px", "right_glint0_x_px"])
            typer.echo(f"{glints.notna().to_numpy().mean():.0%} of the eyes show the glint")
        listed = f" ({sum(dropped.values()):,} dropped, listed in {DROPPED})" if dropped else ""
        typer.echo(f"{frames:,} frames{listed}: {out / LABELS}")


def _import_video(
    source: Path, out: Path, camera: str | None, model: Path | None, trust_code: bool
) -> tuple[int, dict[str, int]]:
    from gazerig.common.errors import InputError
    from gazerig.common.progress import progress
    from gazerig.synth.recordings import DETECTIONS, Recordings
    from gazerig.synth.recordings.clips import Clip
    from gazerig.train3d.importers.video import import_clip
    from gazerig.train3d.model_file import Model

    if model is None:
        raise InputError("--model: is needed to find the eyes; name a folder that train wrote")
    clip = Clip.open(source, camera)
    with progress({"video": (frames := clip.stated_frames)}) as update:
        loaded = Model.load(model, trust_code)
        imported = import_clip(clip, loaded, out, lambda done: update("video", min(done, frames)))
    if clip.caution:
        typer.echo(f"note: {clip.caution}", err=True)
    if eyeless := Recordings.open(out).table[DETECTIONS[0]].isna().sum():
        typer.echo(f"no eyes were found in {eyeless:,}, whose eye points are left empty")
    return imported
