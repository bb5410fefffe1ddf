"""The work of `gazerig predict`."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from gazerig import Tracker
from gazerig.cli.common import FIXED_ORIGIN, count_dropped
from gazerig.common.errors import InputError
from gazerig.common.folders import check_replaceable
from gazerig.common.progress import progress
from gazerig.geometry import Camera
from gazerig.synth.recordings import Capture, Recordings
from gazerig.synth.recordings.clips import Clip, is_dataset
from gazerig.trackers.rays_file import HEADERS, write_rays
from gazerig.train3d.config import NETWORK_NAME
from gazerig.train3d.sight.mirroring import check_against_targets
from gazerig.train3d.tracker import UncalibratedWarning

MAY_BE_MIRRORED = "note: the skin does not show whether these frames are mirrored; check the camera"
NO_RECORD = "note: this model has no record of its rig, so it takes any; train it again to add one"


def predict_to(
    out: Path,
    model: Path,
    source: Path,
    camera: str | None,
    calibration: Path | None,
    person: str | None,
    trust_code: bool,
) -> None:
    check_replaceable(out, ".csv", *HEADERS)
    with warnings.catch_warnings(action="ignore", category=UncalibratedWarning):
        tracker, footage = (
            Tracker.load(model, calibration, trust_code),
            _open(source, camera, person),
        )
        recordings = footage if isinstance(footage, Recordings) else None
        if recordings and tracker.calibration and not tracker.calibration.is_of(recordings):
            raise InputError(
                f"--calibration: {calibration} is {tracker.calibration.whose}, and not all of "
                "these frames are; pick that person with --person, or calibrate this one"
            )
        _note_limits(tracker, calibration)
        _note_other_lens(tracker, next(footage.captures()).camera)
        screen, gaze = footage.screen, tracker.predict_batch(_with_progress(footage))
    frames = len(gaze.status)
    targets_mm = recordings.known_targets_mm() if recordings else np.full((frames, 2, 3), np.nan)
    check_against_targets(gaze.rays, targets_mm)
    found, is_unchecked = frames - len(gaze.dropped), np.isnan(targets_mm).all()
    if tracker.calibration and found and is_unchecked and not tracker.skin_check.has_told:
        typer.echo(MAY_BE_MIRRORED, err=True)
    if isinstance(footage, Clip) and footage.caution:
        typer.echo(f"note: {footage.caution}", err=True)
    count_dropped(gaze.dropped, recordings)
    if not found and out.exists():
        typer.echo(f"error: no frame can be used, so {out} is left as it is", err=True)
        raise typer.Exit(1)
    write_rays(out, footage.frame_names(), gaze, screen)
    one_eyed = ((gaze.status == "ok").sum(axis=1) == 1).sum()
    partly = f", {one_eyed:,} with one eye" if one_eyed else ""
    typer.echo(f"Rays for {found:,} of {frames:,} frames{partly}: {out}")
    if not found:
        raise typer.Exit(1)


def _open(source: Path, camera: str | None, person: str | None) -> Recordings | Clip:
    if not is_dataset(source):
        if person is not None:
            raise InputError("--person: only a dataset's table names people; leave it out")
        return Clip.open(source, camera)
    if camera is not None:
        raise InputError(f"--camera: {source} is a dataset, which holds its camera; leave it out")
    recordings = Recordings.open(source)
    recordings.need_face(NETWORK_NAME)
    return recordings if person is None else recordings.of_person(person)


def _note_limits(tracker: Tracker, calibration: Path | None) -> None:
    if tracker.network.config.calibration_parameters and not calibration:
        typer.echo("note: with no --calibration, the rays may be degrees off", err=True)
    if tracker.calibration and tracker.calibration.is_poor:
        typer.echo(f"note: {calibration} fits its targets poorly; calibrate again", err=True)
    if tracker.network.config.fixed_origin:
        typer.echo(FIXED_ORIGIN, err=True)
    if not tracker.model.sight.familiar:
        typer.echo(NO_RECORD, err=True)


def _note_other_lens(tracker: Tracker, camera: Camera) -> None:
    known_px = (
        [each.focal_px for each in tracker.calibration.framings] if tracker.calibration else []
    )
    if known_px and not np.isclose(known_px, camera.focal_px[0], rtol=0.01).any():
        lengths = f"{camera.focal_px[0]:.0f} px, but was {known_px[0]:.0f} px in calibration"
        typer.echo(f"note: the focal length is {lengths}; is this the right camera?", err=True)


def _with_progress(footage: Recordings | Clip) -> Iterator[Capture]:
    frames = footage.stated_frames if isinstance(footage, Clip) else len(footage)
    with progress({"predict": frames}) as update:
        for done, capture in enumerate(footage.captures()):
            update("predict", min(done, frames))
            yield capture
