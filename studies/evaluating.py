"""Scoring other tools' predictions against a dataset, as the arms of a study."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazerig import __version__
from gazerig.common.csv_file import to_csv
from gazerig.common.digests import digest_of, look_again
from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole
from gazerig.common.settings import Table
from gazerig.common.source_files import code_digests
from gazerig.common.words import counted, listed
from gazerig.geometry import Ray, angle_between_deg
from gazerig.geometry.normalisation import normalise_rays, rough_origins_mm
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.arms import FLOOR, check_names, check_unreserved
from gazerig.studies.plan.run import Run
from gazerig.studies.plan.schema import Outline
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth.recordings import Recordings
from gazerig.synth.streams import IndexArray
from gazerig.trackers.config import PREDICTIONS, TrackerKind
from gazerig.trackers.conventions import likely_mistake
from gazerig.trackers.predictions import Predictions
from gazerig.trackers.quality import with_quality
from gazerig.trackers.scoring import as_rays, error_rows
from gazerig.train3d.config import Calibration, Network, Testing, Training
from gazerig.train3d.sources.dataset_truth import dataset_truth, planes_mm
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.source import Truth

MOST_FILES, FRAMES_FOR_MISTAKES = 100, 2000
MOST_ORIGIN_GAP = 0.7
"""Of the distance to the eye. An origin that has slid along its ray stays within this."""


class Scored(NamedTuple):
    run: Run
    errors: pd.DataFrame
    notes: list[str]


def evaluate(dataset: str | Path, predictions: Sequence[str | Path], out: str | Path) -> Results:
    """What `gazerig evaluate` does. Each file's stem names an arm."""
    look_again()
    paths = (
        [Path(predictions)] if isinstance(predictions, str | Path) else list(map(Path, predictions))
    )
    if not 1 <= len(paths) <= MOST_FILES:
        raise InputError(f"give 1 to {MOST_FILES} files of predictions")
    for path, other in (pair for pair in combinations(paths, 2) if pair[0].stem == pair[1].stem):
        raise InputError(f"{path} and {other}: a file's stem names its arm; rename one of them")
    check_names("each file's stem", [FLOOR, *(path.stem for path in paths)])
    check_unreserved(path.stem for path in paths)
    data = Recorded(folder=str(Path(dataset).resolve()))
    recordings = data.open()
    tables = {path: Predictions.read(path, recordings) for path in paths}
    rows = np.unique(np.concatenate([each.rows for each in tables.values()]))
    rough_mm = _rough_origin_mm(recordings, rows)
    truth = _truth(recordings, rows, rough_mm)

    scored = []
    for path, found in tables.items():
        seen = _of_face(truth, rough_mm) if found.is_for_face and len(truth.sides) > 1 else truth
        errors = with_quality(error_rows(found.tracked(recordings, rows, rough_mm), seen))
        notes = [_mistake(found, recordings, rows, rough_mm, seen)]
        if found.unused:
            notes.append(f"These columns are not scored: {listed(found.unused, 9)}.")
        if found.origin_mm is not None:
            notes.append(_far_origins(found.origin_mm[rows], rough_mm))
        if missing := len(rows) - len(found.rows):
            notes.append(f"It has no row for {counted(missing, 'frame')}, which count as lost.")
        errors.insert(0, "test_set", MAIN_TEST_SET)
        scored.append(Scored(_run(path, data), errors, list(filter(None, notes))))
    has_origins = any(each.errors["origin_error_mm"].notna().any() for each in scored)
    share = f"{len(rows):,} of the {len(recordings):,}" if len(rows) < len(recordings) else "all"
    outline = Outline(
        title=f"Predictions for {share} frames of {recordings.folder.name}",
        arms={each.run.arm: {} for each in scored},
        origins=bool(has_origins),
    )
    return _store(StudyFolder(Path(out)), outline, scored, data.scene_table())


def _rough_origin_mm(recordings: Recordings, rows: IndexArray) -> FloatArray:
    """NaN for a frame that lacks its eye points."""
    if worn := recordings.headset_scene:
        return np.tile(worn.headset.nominal_eyes_mm(worn.rig), (len(rows), 1, 1))
    points_px, cameras = recordings.points("detection", "_px"), recordings.cameras
    rays = np.array([cameras[row].unproject(points_px[row]) for row in rows])
    rough_mm, known = np.full_like(rays, np.nan), norm(rays[:, 0] - rays[:, 1]) > 0
    views = normalise_rays(rays[known])
    rough_mm[known] = rough_origins_mm(views.eyes.view_from_cam, views.rough_distance_mm)
    return rough_mm


def _truth(recordings: Recordings, rows: IndexArray, rough_mm: FloatArray) -> Truth:
    targets_mm = np.full((len(recordings), 2, 3), np.nan)
    targets_mm[rows] = recordings.rows(rows).targets_mm()
    people = recordings.people if recordings.names else pd.Series("all", recordings.table.index)
    columns = {
        "person": people.iloc[rows].to_numpy(object)[:, None],
        "target_depth_mm": planes_mm(recordings, targets_mm, rows)[rows],
    }
    return dataset_truth(recordings, rows, targets_mm[rows], rough_mm, columns)


def _of_face(truth: Truth, rough_mm: FloatArray) -> Truth:
    """One ray for both eyes, from midway between them. It is lost only if both are shut."""
    eye_mm, target_mm = (
        each.mean(axis=1, keepdims=True).repeat(2, axis=1)
        for each in (np.where(np.isnan(truth.eye_mm), rough_mm, truth.eye_mm), truth.target_mm)
    )
    rays = Ray.through(eye_mm + 0 * truth.rays.origin_mm, target_mm)
    is_shut = truth.is_shut.all(axis=1, keepdims=True)
    return truth._replace(target_mm=target_mm, rays=rays, eye_mm=eye_mm, is_shut=is_shut)


def _mistake(
    found: Predictions, recordings: Recordings, rows: IndexArray, rough_mm: FloatArray, truth: Truth
) -> str:
    some = np.flatnonzero(np.isfinite(found.values[rows]).all(axis=2).any(axis=1))
    some = some[:: len(some) // FRAMES_FOR_MISTAKES + 1]
    eye_mm = np.where(np.isnan(truth.eye_mm), rough_mm, truth.eye_mm)[some]
    few = replace(found, values=found.values[rows[some]], origin_mm=None)

    def error_deg(changed: Predictions) -> float:
        rays, _ = as_rays(changed.tracked(recordings, np.arange(len(some)), rough_mm[some]), eye_mm)
        errors_deg = angle_between_deg(rays.direction, truth.target_mm[some] - eye_mm)
        return float(np.ma.filled(np.ma.masked_invalid(errors_deg).mean(), np.inf))

    size_px = recordings.screen.size_px if recordings.screen else (1, 1)
    return likely_mistake(few, error_deg, np.array(size_px, float), rough_mm[some])


def _far_origins(origin_mm: FloatArray, rough_mm: FloatArray) -> str:
    gap = np.ma.median(np.ma.masked_invalid(norm(origin_mm - rough_mm) / norm(rough_mm)))
    if not gap > MOST_ORIGIN_GAP:
        return ""
    return "Its origins are nowhere near the eyes; they should be in mm, in camera coordinates."


def _run(path: Path, data: Recorded) -> Run:
    return Run(
        arm=path.stem,
        seed=0,
        data=data,
        network=Network(),
        train=Training(),
        calibration=Calibration(points=0),
        tracker=TrackerKind(kind=PREDICTIONS),
        test=Testing(),
        test_data={MAIN_TEST_SET: data},
        files={PREDICTIONS: digest_of(path.read_bytes())},
        test_files={},
        code=code_digests("gazerig.trackers.scoring"),
    )


def _store(folder: StudyFolder, outline: Outline, scored: list[Scored], scene: Table) -> Results:
    """An earlier evaluation is replaced, as its files make it again in seconds."""
    from gazerig.studies.report.page import write_report  # Matplotlib is slow to import

    if folder.resolved.exists() and not folder.is_evaluation:
        raise InputError(f"--out: {folder.path} holds a study; name another folder")
    with folder.holding():
        for earlier in folder.runs:
            shutil.rmtree(earlier.path)
        folder.describe(
            {"tracker": {"kind": PREDICTIONS}, **outline.table(), "test": {}},
            [each.run for each in scored],
        )
        for run, errors, notes in scored:
            place = folder.run(run.name)
            write_whole(place.errors, to_csv(errors))
            place.finish(
                run,
                {"versions": {"gazerig": __version__}, "notes": notes, "scene": scene},
                [place.errors],
            )
        write_report(results := Results.read(folder))
    return results
