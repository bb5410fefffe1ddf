"""Commands that train a tracker and use it."""

from pathlib import Path
from typing import Annotated

import typer

from gazerig.cli.common import (
    FIXED_ORIGIN,
    CameraFile,
    Changes,
    Seed,
    TrustCode,
    count_dropped,
    one_line_errors,
    parse_changes,
)

ModelPath = Annotated[Path, typer.Argument(help="A model file, or the folder that train wrote.")]
Dataset = Annotated[Path, typer.Argument(help="A folder with images and labels.csv.")]
WEAK_MAPS = "note: using GBVS maps; --maps with a model from gazerig fixations train does better"


def train(
    source: Annotated[
        str, typer.Argument(metavar="SCENE|DATASET", help="A scene, or a dataset's folder.")
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    preset: Annotated[str, typer.Option(help="quick, cpu, full or paper.")] = "quick",
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Train a personalised network, and write model.safetensors. Run it again to resume."""
    with one_line_errors():
        from gazerig.common.progress import progress
        from gazerig.studies.execute.model_folder import TrainingJob
        from gazerig.train3d.model_file import MODEL_NAME

        job = TrainingJob.plan(source, preset, parse_changes(changes))
        for note in job.notes:
            typer.echo(f"note: {note}", err=True)
        if job.recipe.network.fixed_origin:
            typer.echo(FIXED_ORIGIN, err=True)
        with progress({"train": job.samples}) as update:
            trained = job.run(out, seed, lambda done: update("train", done))
        count_dropped(trained.data.dropped, job.recordings)
        best_mm = min(point.validation_miss_mm for point in trained.curve)
        typer.echo(f"Mean miss on validation people: {best_mm:.1f} mm\nModel: {out / MODEL_NAME}")


def calibrate(
    model: ModelPath,
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The JSON file to write.")],
    person: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    maps: Annotated[
        str | None, typer.Option(help="For free viewing: a fixation model, or a folder of maps.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Fit one person's parameters, to frames with known targets or of free viewing."""
    with one_line_errors():
        from gazerig import Tracker
        from gazerig.cli.terminal import print_residuals
        from gazerig.common.errors import InputError
        from gazerig.common.folders import check_replaceable
        from gazerig.synth.recordings import Recordings
        from gazerig.train3d.personal.file import STAMP, PersonalCalibration

        check_replaceable(out, ".json", STAMP)
        earlier = PersonalCalibration.load(out) if out.exists() and out.stat().st_size else None
        everyone = Recordings.open(dataset)
        recordings = everyone.of_person(person)
        if earlier and not earlier.is_of(recordings, surely=len(recordings) < len(everyone)):
            raise InputError(f"--out: {out} holds {earlier.whose} calibration; name another file")
        tracker = Tracker.load(model, None, trust_code)
        has_targets = recordings.table.filter(like="target_x_").notna().any(axis=None)
        if maps or ("stimulus" in recordings.table and not has_targets):
            if earlier and earlier.residuals and not earlier.is_poor:
                raise InputError(
                    f"--out: {out} holds a calibration with targets; name another file"
                )
            if not maps:
                typer.echo(WEAK_MAPS, err=True)
            calibration = tracker.calibrate_from_viewing(recordings, maps or "gbvs")
            shown = recordings.table["stimulus"][lambda names: names != ""]
            used = len(shown) - len(calibration.dropped)
            typer.echo(f"Fitted to {used:,} frames of {shown.nunique():,} pictures")
        else:
            calibration = tracker.calibrate(recordings.captures(), recordings.targets_mm())
            print_residuals(calibration)
        count_dropped(calibration.dropped, recordings)
        calibration.named_as(recordings).save(out)
        typer.echo(f"Calibration: {out}")


def predict(
    model: ModelPath,
    source: Annotated[
        Path,
        typer.Argument(metavar="DATASET|VIDEO", help="A dataset, a video or a folder of frames."),
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    camera: CameraFile = None,
    calibration: Annotated[Path | None, typer.Option(help="A file from calibrate.")] = None,
    person: Annotated[str | None, typer.Option(help="Only this person's frames.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write both eyes' rays for each frame, and with a screen.toml, the point on the screen."""
    with one_line_errors():
        from gazerig.cli.predicting import predict_to

        predict_to(out, model, source, camera, calibration, person, trust_code)


def export(
    model: ModelPath,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    trust_code: TrustCode = False,
) -> None:
    """Export a model to ONNX, and check it against torch."""
    with one_line_errors():
        from gazerig.train3d.model_file import Model
        from gazerig.train3d.onnx_export import export_onnx

        gap_mm, gap_deg = export_onnx(Model.load(model, trust_code).network, out)
        typer.echo(f"Within {gap_mm:.1g} mm and {gap_deg:.1g}° of torch: {out}")
