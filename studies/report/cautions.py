"""What a reader must know before trusting a study's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazerig.common.words import listed
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.run import Data
from gazerig.train3d.sources.datasets import Recorded

FEW_PEOPLE = 5
FAST_FALL = 0.1


def cautions(results: Results) -> Iterator[str]:
    yield from _about_predictions(results)
    yield from _few_people(results)
    yield from _not_learnt(results)
    yield from _still_learning(results)
    yield from _ideal_eyes(results)
    yield from _different_tests(results)
    yield from _exact_features(results)
    yield from _short_calibrations(results)
    yield from _refusals(results)


def _about_predictions(results: Results) -> Iterator[str]:
    for arm, runs in results.arms.items():
        yield from (f"{arm}: {note}" for note in runs[0].record.get("notes", ()))


def _not_learnt(results: Results) -> Iterator[str]:
    if arms := [arm for arm in results.arms if results.has_not_learnt(arm)]:
        yield (
            "These arms have over half the error of always guessing the mean direction, which is "
            f"{results.guess_deg(arms[0]):.1f}°: {listed(arms, 12, '; ')}. Raise train.samples."
        )


def _still_learning(results: Results) -> Iterator[str]:
    falls = {}
    for arm, runs in results.arms.items():
        curves = [result.curve for result in runs if len(result.curve) > 1]
        if curves and (fall := np.mean(list(map(_late_fall, curves)))) > FAST_FALL:
            falls[arm] = f"{arm} ({fall:.0%})"
    if falls:
        yield (
            "Training stopped while these arms were still learning fast, as their validation miss "
            f"fell by this much in its last quarter: {listed(falls.values(), 12, '; ')}. More "
            "train.samples, as in --preset cpu, would lower their errors and may change a verdict."
        )


def _late_fall(curve: pd.DataFrame) -> float:
    samples, miss_mm = curve["samples"], curve["validation_miss_mm"]
    return 1 - miss_mm.iloc[-1] / np.interp(0.75 * samples.iloc[-1], samples, miss_mm)


def _few_people(results: Results) -> Iterator[str]:
    people = min(results.pooled(arm)["person"].nunique() for arm in results.arms)
    if people < FEW_PEOPLE:
        who, much = ("person", "nothing") if people == 1 else ("people", "little")
        yield (
            f"The test has only {people} {who}, so the intervals say {much} about others. "
            "For a scene, raise test.samples or lower test.people.frames_each."
        )


def _ideal_eyes(results: Results) -> Iterator[str]:
    tested = [result.run.test_data[MAIN_TEST_SET] for result in results.runs]
    if all(not isinstance(data, Recorded) and data.people.has_ideal_eyes for data in tested):
        yield (
            "The test's eyes are ideal: a round, centred pupil under a spherical cornea. That "
            "flatters every tracker, and may decide a verdict. "
            "Set people.eyes to real for imperfect ones."
        )


def _different_tests(results: Results) -> Iterator[str]:
    tests = {_without_rig(result.run.test_data[MAIN_TEST_SET]) for result in results.runs}
    if len(tests) > 1 and "origin_error_mm" in results.metrics:
        yield "The arms have different test sets. The baseline and floor are for the study's own."


def _exact_features(results: Results) -> Iterator[str]:
    runs = [result.run for result in results.runs]
    exact = [run for run in runs if run.tracker.is_given_points]
    if exact and any(not run.tracker.uses_features for run in runs):
        yield (
            f"The {' and '.join(dict.fromkeys(run.tracker.name for run in exact))} arms with exact "
            "features are given the true pupil and glint points. So they have a head start on "
            "trackers that get only images."
        )


def _short_calibrations(results: Results) -> Iterator[str]:
    for arm, run in ((arm, runs[0].run) for arm, runs in results.arms.items()):
        if run.test_data[MAIN_TEST_SET].folder and run.targets_shown.targets:
            tested = results.pooled(arm).dropna(subset="angle_error_deg")
            wanted = run.test.held_images or run.calibration.targets
            if short := (tested["calibrated_on"] < wanted).mean():
                yield (
                    f"In {arm}, {short:.0%} of the test frames were calibrated on fewer than "
                    f"{wanted} {'frames' if run.test.held_images else 'targets'}: at most half of "
                    "a person's are held back, and no more than test.held_targets."
                )


def _refusals(results: Results) -> Iterator[str]:
    tables = {arm: results.pooled(arm) for arm, runs in results.arms.items() if runs[0].run.viewing}
    refused = {arm: rows for arm, t in tables.items() if len(rows := t.dropna(subset="refusal"))}
    if refused:
        counts = ", ".join(f"{rows['person'].nunique()} in {arm}" for arm, rows in refused.items())
        yield (
            f"Viewing did not calibrate everyone, so some were tested uncalibrated: {counts}. "
            f"For the first, {next(iter(refused.values()))['refusal'].iloc[0]}."
        )


def _without_rig(data: Data) -> object:
    return data.folder if isinstance(data, Recorded) else (data.head, data.people, data.targets)
