"""Commands that train a tracker and use it."""

import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazerig.cli.common import Changes, Seed, check_output_file, one_line_errors, parse_changes

if TYPE_CHECKING:
    from gazerig.synth.recordings import Recordings

Model = Annotated[Path, typer.Argument(help="A model file, or the folder that train wrote.")]
Dataset = Annotated[Path, typer.Argument(help="A folder with images and labels.csv.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the network's own code, which the model names.")
]
USELESS_FIT_DEG = 20
WEAK_MAPS = "note: using GBVS maps; --maps with a model from gazerig fixations train does better"
FIXED_ORIGIN = (
    "note: this model keeps each ray's origin at the detected eye and the rough distance, "
    "because targets on one plane cannot show where a ray starts"
)


def train(
    source: Annotated[
        str, typer.Argument(metavar="SCENE|DATASET", help="A scene, or a dataset's folder.")
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    preset: Annotated[str, typer.Option(help="quick, cpu or paper.")] = "quick",
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Train a personalised network, and write model.safetensors. Run it again to resume."""
    with one_line_errors():
        from gazerig.studies.single import TrainingJob
        from gazerig.synth.progress import progress
        from gazerig.train3d.model_file import MODEL_NAME

        job = TrainingJob.plan(source, preset, parse_changes(changes))
        for note in job.notes:
            typer.echo(f"note: {note}", err=True)
        if job.recipe.network.fixed_origin:
            typer.echo(FIXED_ORIGIN, err=True)
        with progress({"train": job.recipe.train.samples}) as update:
            trained, dropped = job.run(out, seed, lambda done: update("train", done))
        _count_dropped(dropped, job.recordings)
        best_mm = min(point.validation_miss_mm for point in trained.curve)
        typer.echo(f"Mean miss on validation people: {best_mm:.1f} mm\nModel: {out / MODEL_NAME}")


def calibrate(
    model: Model,
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The JSON file to write.")],
    person: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    maps: Annotated[
        str | None, typer.Option(help="For free viewing: a fixation model, or a folder of maps.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Fit one person's parameters, to frames with known targets or of free viewing."""
    with one_line_errors(), warnings.catch_warnings():
        from gazerig import Tracker
        from gazerig.cli.terminal import print_residuals
        from gazerig.synth import InputError
        from gazerig.synth.recordings import Recordings
        from gazerig.train3d.calibration_file import PersonalCalibration
        from gazerig.train3d.tracker import POOR_FIT, UncalibratedWarning

        warnings.simplefilter("ignore", UncalibratedWarning)
        check_output_file(out, ".json")
        # Loading fails for any other kind of file, so that none is replaced.
        earlier = PersonalCalibration.load(out) if out.exists() else None
        recordings = Recordings.open(dataset).of_person(person)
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
        if calibration.is_poor:
            typer.echo(f"note: {POOR_FIT}", err=True)
            if earlier and (
                not earlier.residuals
                or calibration.typical_residual_deg > 2 * earlier.typical_residual_deg
            ):
                raise InputError(f"--out: {out} holds a better calibration, so it is left as it is")
            if calibration.typical_residual_deg > USELESS_FIT_DEG:
                raise InputError(f"the fit is over {USELESS_FIT_DEG}° off, so it is not written")
        calibration.save(out)
        typer.echo(f"Calibration: {out}")


def predict(
    model: Model,
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    calibration: Annotated[Path | None, typer.Option(help="A file from calibrate.")] = None,
    person: Annotated[str | None, typer.Option(help="Only this person's frames.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write both eyes' rays for each frame, and with a screen.toml, the point on the screen."""
    with one_line_errors(), warnings.catch_warnings():
        from gazerig import Tracker
        from gazerig.synth.recordings import Recordings
        from gazerig.train3d.rays_file import check_replaceable, write_rays
        from gazerig.train3d.tracker import POOR_FIT, UncalibratedWarning

        warnings.simplefilter("ignore", UncalibratedWarning)
        check_output_file(out, ".csv")
        check_replaceable(out)
        tracker, recordings = Tracker.load(model, calibration, trust_code), Recordings.open(dataset)
        if person is not None:
            recordings = recordings.of_person(person)
        elif calibration and "person" in recordings.table and recordings.people.nunique() > 1:
            typer.echo(
                "note: one person's calibration is used for everyone; see --person", err=True
            )
        if tracker.network.config.calibration_parameters and not calibration:
            typer.echo("note: with no --calibration, the rays may be degrees off", err=True)
        if tracker.calibration and tracker.calibration.is_poor:
            typer.echo(f"note: {POOR_FIT}", err=True)
        if tracker.network.config.fixed_origin:
            typer.echo(FIXED_ORIGIN, err=True)
        screen, gaze = recordings.screen, tracker.predict_batch(recordings.captures())
        _count_dropped(gaze.dropped, recordings)
        found = len(recordings.table) - len(gaze.dropped)
        if not found and out.exists():
            typer.echo(f"error: no frame can be used, so {out} is left as it is", err=True)
            raise typer.Exit(1)
        write_rays(
            out, recordings.table["image"], gaze.rays, gaze.on_screen(screen) if screen else None
        )
        typer.echo(f"Rays for {found:,} of {len(recordings.table):,} frames: {out}")
        if not found:
            raise typer.Exit(1)


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    trust_code: TrustCode = False,
) -> None:
    """Export a model to ONNX, and check it against torch."""
    with one_line_errors():
        from gazerig.train3d.model_file import load_model
        from gazerig.train3d.onnx_export import export_onnx

        check_output_file(out, ".onnx")
        gap_mm, gap_deg = export_onnx(load_model(model, trust_code), out)
        typer.echo(f"Within {gap_mm:.1g} mm and {gap_deg:.1g}° of torch: {out}")


def _count_dropped(dropped: Mapping[int, str], recordings: "Recordings | None") -> None:
    kind_of = {row: reason.partition(": ")[0] for row, reason in dropped.items()}
    for kind, count in Counter(kind_of.values()).items():
        row = next(row for row in dropped if kind_of[row] == kind)
        line = recordings.table.index[row] if recordings else row
        typer.echo(
            f"left out {count:,}, such as line {line} of the table: {dropped[row]}", err=True
        )
