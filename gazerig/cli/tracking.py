"""Commands that train a tracker and use it."""

import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazerig.cli.common import Changes, Seed, one_line_errors, parse_changes

if TYPE_CHECKING:
    from gazerig.synth.recordings import Recordings

ModelPath = Annotated[Path, typer.Argument(help="A model file, or the folder that train wrote.")]
Dataset = Annotated[Path, typer.Argument(help="A folder with images and labels.csv.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the network's own code, which the model names.")
]
WEAK_MAPS = "note: using GBVS maps; --maps with a model from gazerig fixations train does better"
MAY_BE_MIRRORED = "note: the skin does not show whether these frames are mirrored; check the camera"
NO_RECORD = "note: this model has no record of its rig, so it takes any; train it again to add one"
FIXED_ORIGIN = (
    "note: this model keeps each ray's origin at the detected eye and the rough distance, "
    "because targets on one plane cannot show where a ray starts"
)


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
        with progress({"train": job.recipe.train.samples}) as update:
            trained = job.run(out, seed, lambda done: update("train", done))
        _count_dropped(trained.dropped, job.recordings)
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
        _count_dropped(calibration.dropped, recordings)
        calibration.named_as(recordings).save(out)
        typer.echo(f"Calibration: {out}")


def predict(
    model: ModelPath,
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    calibration: Annotated[Path | None, typer.Option(help="A file from calibrate.")] = None,
    person: Annotated[str | None, typer.Option(help="Only this person's frames.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write both eyes' rays for each frame, and with a screen.toml, the point on the screen."""
    with one_line_errors(), warnings.catch_warnings():
        import numpy as np

        from gazerig import Tracker
        from gazerig.common.errors import InputError
        from gazerig.common.folders import check_replaceable
        from gazerig.synth.recordings import Recordings
        from gazerig.trackers.rays_file import HEADERS, write_rays
        from gazerig.train3d.sight.mirroring import check_against_targets
        from gazerig.train3d.tracker import UncalibratedWarning

        warnings.simplefilter("ignore", UncalibratedWarning)
        check_replaceable(out, ".csv", *HEADERS)
        tracker, recordings = Tracker.load(model, calibration, trust_code), Recordings.open(dataset)
        if person is not None:
            recordings = recordings.of_person(person)
        if tracker.calibration and not tracker.calibration.is_of(recordings):
            raise InputError(
                f"--calibration: {calibration} is {tracker.calibration.whose}, and not all of "
                "these frames are; pick that person with --person, or calibrate this one"
            )
        if tracker.network.config.calibration_parameters and not calibration:
            typer.echo("note: with no --calibration, the rays may be degrees off", err=True)
        if tracker.calibration and tracker.calibration.is_poor:
            typer.echo(f"note: {calibration} fits its targets poorly; calibrate again", err=True)
        if tracker.network.config.fixed_origin:
            typer.echo(FIXED_ORIGIN, err=True)
        screen, gaze = recordings.screen, tracker.predict_batch(recordings.captures())
        check_against_targets(gaze.rays, targets_mm := recordings.known_targets_mm())
        if tracker.calibration and not tracker.skin_check.has_told and np.isnan(targets_mm).all():
            typer.echo(MAY_BE_MIRRORED, err=True)
        if not tracker.model.sight.familiar:
            typer.echo(NO_RECORD, err=True)
        _count_dropped(gaze.dropped, recordings)
        found = len(recordings) - len(gaze.dropped)
        if not found and out.exists():
            typer.echo(f"error: no frame can be used, so {out} is left as it is", err=True)
            raise typer.Exit(1)
        write_rays(out, recordings.table["image"], gaze, screen)
        one_eyed = ((gaze.status == "ok").sum(axis=1) == 1).sum()
        partly = f", {one_eyed:,} with one eye" if one_eyed else ""
        typer.echo(f"Rays for {found:,} of {len(recordings):,} frames{partly}: {out}")
        if not found:
            raise typer.Exit(1)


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


def _count_dropped(dropped: Mapping[int, str], recordings: "Recordings | None") -> None:
    for reason, count in Counter(dropped.values()).items():
        row = next(row for row in dropped if dropped[row] == reason)
        line = recordings.table.index[row] if recordings else row
        typer.echo(f"left out {count:,}, such as line {line} of the table: {reason}", err=True)
