"""Settings that have no effect on a run, and refusing a comparison that only they would make."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gazerig.common.digests import digest_of, remembered
from gazerig.common.errors import InputError
from gazerig.common.settings import differences, flatten, show
from gazerig.studies.plan.arms import Arm, wanted
from gazerig.studies.plan.run import Data, Run
from gazerig.studies.plan.schema import Outline
from gazerig.synth.scene import Scene
from gazerig.synth.scene.population import REAL_EYES
from gazerig.train3d.config import MAX_SAMPLES, Calibration, Testing
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.held_back import held_back

DARK_PUPIL_DEG = 8
"""A light this far from the lens, seen from the eye, gives a millionth of the glow."""


class Idle(NamedTuple):
    keys: str
    """Dotted keys or sections, with spaces between."""
    when: Callable[..., object]
    why: str

    def covers(self, key: str) -> bool:
        return any(f"{key}.".startswith(f"{each}.") for each in self.keys.split())


IN_RUNS = (
    Idle(
        "data network train",
        lambda r: not r.trains,
        "this tracker is not trained, and scene keys reach its test under test. and calibration.",
    ),
    Idle(
        "tracker.features",
        lambda r: not r.tracker.uses_features,
        "this tracker takes images, not features",
    ),
    Idle(
        "tracker.degree", lambda r: not r.tracker.traits.is_polynomial, "only a regression has one"
    ),
    Idle(
        "calibration calibration_keys",
        lambda r: not r.calibrates,
        "nobody calibrates, which takes calibration.points and, for a network, "
        "network.calibration_parameters or another calibration.method",
    ),
    Idle(
        "calibration.points calibration.frames_each", lambda r: r.viewing, "viewing has no targets"
    ),
    Idle("viewing", lambda r: not r.viewing, "calibration.method is not implicit"),
    Idle(
        "viewing.population",
        lambda r: not r.tracker.traits.is_polynomial,
        "only a regression has one",
    ),
    Idle(
        "viewing.weights_file",
        lambda r: r.viewing and r.viewing.maps != "resnet",
        "viewing.maps is not resnet",
    ),
    Idle(
        "viewing.frames",
        lambda r: (v := r.viewing) and (v.frames or np.inf) >= v.images * v.frames_each,
        "no more frames are recorded",
    ),
    Idle(
        "network.eye_layers network.face_layers network.window_mm",
        lambda r: r.network.trunk != "plain" and not r.network.model,
        "only the plain trunk has these",
    ),
    Idle("network.window_mm", lambda r: r.network.window_fills_crop, "the eye crop is smaller"),
    Idle(
        "train.calibration_learning_rate",
        lambda r: not r.network.calibration_parameters,
        "network.calibration_parameters is 0",
    ),
    Idle(
        "train.iris_weight train.iris_fraction",
        lambda r: not (r.train.iris_weight and r.train.iris_fraction),
        "iris labels need both train.iris_fraction and train.iris_weight above 0",
    ),
    Idle(
        "train.iris_weight train.iris_fraction train.origin_weight",
        lambda r: r.network.fixed_origin and not r.network.model,
        "network.fixed_origin leaves no origin to learn",
    ),
    Idle(
        "train.people",
        lambda r: r.train.people >= r.data.training_people(r.train.samples),
        "the training set has no more people",
    ),
    Idle(
        "train.validation_samples",
        lambda r: r.train.validations == 1,
        "one validation leaves no weights to choose between",
    ),
    Idle(
        "train.batch_size",
        lambda r: r.train.batch_size >= r.train.samples,
        "one batch holds all of train.samples",
    ),
    Idle("test.held_targets test.held_images", lambda r: not _datasets(r), "no dataset is tested"),
    Idle("test.held_targets", lambda r: r.test.held_images, "test.held_images takes its place"),
    Idle(
        "test.by_person",
        lambda r: r.tracker.is_network and all(_is_even(r, data) for data in r.test_data.values()),
        "every test person has as many frames",
    ),
    *(
        Idle(key, lambda r, key=key: _is_at_most(r, key), "the test people have no more to give")
        for key in (
            "calibration.points",
            "calibration.frames_each",
            "test.held_targets",
            "test.held_images",
            "test.samples",
        )
    ),
)

IN_SCENES = (
    Idle(
        "screen",
        lambda s, r, tests: not (s.targets.use_screen or (tests and _needs_screen(r))),
        "its targets are not on the screen, and only test.screen serves a test's calibration",
    ),
    Idle(
        "targets.lattice targets.points targets.scatter",
        lambda s, *_: not s.targets.use_screen,
        "targets.layout is not on the screen",
    ),
    Idle(
        "targets.lattice targets.scatter",
        lambda s, *_: s.targets.points,
        "targets.points takes the lattice's place",
    ),
    Idle(
        "targets.yaw_deg targets.pitch_deg",
        lambda s, *_: s.targets.use_screen,
        "the targets are on the screen",
    ),
    Idle(
        "targets.layout",
        lambda s, *_: s.targets.use_screen and not any(s.targets.depths_mm),
        "at a depth of 0, sightlines are the screen",
    ),
    Idle(
        "targets.layout",
        lambda s, *_: not s.targets.use_screen and len(set(s.targets.depths_mm)) == 1,
        "with one depth, a volume is a plane",
    ),
    Idle(
        "rig.read_noise_grey rig.shot_noise_grey rig.blur_px rig.exposure rig.aperture_mm "
        "rig.focus_mm rig.glint_gain rig.bright_pupil rig.room_light rig.tone_curve "
        "rig.motion_blur_px rig.jpeg_quality detector",
        lambda s, r, _: r.tracker.is_given_points,
        "exact features need no image, unlike tracker.features = measured",
    ),
    Idle(
        "rig.image_px rig.centre_px rig.follow_eyes",
        lambda s, r, _: r.tracker.is_network or r.tracker.is_given_points,
        "only measured features need whole frames, while rig.focal_px sets the resolution",
    ),
    Idle("screen.size_px", lambda *_: True, "only a rendered dataset's screen.toml takes it"),
    Idle("rig.focus_mm", lambda s, *_: not s.rig.aperture_mm, "rig.aperture_mm is 0"),
    Idle("rig.lights_mm", lambda s, *_: s.rig.room_shares[0] == 1, "rig.room_light is 1"),
    Idle("rig.glint_gain", lambda s, *_: not s.rig.glints, "rig.glints is false"),
    Idle(
        "rig.glint_gain rig.bright_pupil",
        lambda s, *_: s.rig.room_shares[0] == 1,
        "the room gives all the light; lower rig.room_light",
    ),
    Idle(
        "rig.bright_pupil",
        lambda s, *_: not _can_glow(s),
        "a pupil glows only in infrared, with a light beside the lens",
    ),
    Idle("head collection.head_movement", lambda s, *_: s.headset.eye, "the camera is a headset's"),
    Idle(
        "headset.distance_mm headset.fit_mm headset.slip_mm",
        lambda s, *_: not s.headset.eye,
        "headset.eye is unset",
    ),
    Idle("people.blinks", lambda s, *_: s.sequence.frame_rate_hz, "a sequence blinks by itself"),
    Idle("people.interocular_mm", lambda s, *_: s.people.head_file, "people.head_file sets it"),
    Idle(
        "people.prescription_d",
        lambda s, *_: not s.people.spectacles,
        "people.spectacles is 0 there, and a test takes it from test.people.spectacles",
    ),
    Idle(
        "people.eyes",
        lambda s, *_: all(getattr(s.people, key) for key in REAL_EYES),
        "every imperfection is set by its own key",
    ),
    Idle(
        "collection.iris_label_error_px",
        lambda s, r, tests: tests or not (r.train.iris_fraction and r.train.iris_weight),
        "only training reads iris labels, and only with train.iris_fraction above 0",
    ),
    Idle(
        "collection.fixation_error_deg collection.missed_targets collection.screen_error_mm "
        "collection.rail_error_mm",
        lambda s, r, tests: tests and not r.calibrates,
        "scoring uses where people truly look, and nobody calibrates",
    ),
    Idle(
        "collection.head_movement",
        lambda s, *_: all(low == high for _, (low, high) in s.head),
        "the head has one pose",
    ),
    Idle(
        "collection.head_movement",
        lambda s, r, tests: s.people.frames_each == 1 and not (tests and r.calibrates),
        "people.frames_each is 1, so a recording has one frame",
    ),
)


def check_effects(outline: Outline, arms: dict[str, Arm], runs: list[Run]) -> None:
    """A level of a factor, or a named arm, must make a difference in one of its comparisons."""
    folds: dict[str, list[Run]] = {}
    for run in (run for run in runs if run.seed == 0):
        folds.setdefault(run.arm, []).append(run)
    contrasts: dict[tuple, list[tuple[Arm, Arm]]] = {}
    for ours, theirs, _ in wanted(outline, arms, [""]):
        a, b = arms[ours], arms[theirs]
        levels = tuple((k, n, b.levels[k]) for k, n in a.levels.items() if b.levels.get(k, n) != n)
        contrasts.setdefault(levels if a.base == b.base else (a.base, b.base), []).append((a, b))

    @cache
    def settings(arm: str, fold: int) -> dict[str, Any]:
        return flatten(folds[arm][fold].settings())

    def are_alike(a: Arm, b: Arm) -> bool:
        return len(folds[a.name]) == len(folds[b.name]) and all(
            _why_idle(key, *pair)
            for fold, pair in enumerate(zip(folds[a.name], folds[b.name], strict=True))
            for key in differences(settings(a.name, fold), settings(b.name, fold))
        )

    for pairs in contrasts.values():
        # Arms with the very same settings are a deliberate check, not a mistake.
        written = [(a, b) for a, b in pairs if differences(a.own, b.own)]
        if written and all(are_alike(a, b) for a, b in written):
            a, b = written[0]
            raise InputError(_refusal(a, b, folds[a.name][0], folds[b.name][0]))


def _refusal(a: Arm, b: Arm, ours: Run, theirs: Run) -> str:
    own = differences(a.own, b.own)
    keys = [*reversed(differences(ours.settings(), theirs.settings())), *own]  # the test's first
    why = next(filter(None, (_why_idle(key, ours, theirs) for key in keys)), None)
    why = why or "both come to the same settings"
    key, values = next(iter(own.items()))
    if a.base == b.base:
        compared = f"{show(values[0])} gives the same results as {show(values[1])}"
        return f"vary.{key}: has no effect here, so {compared}: {why}; change that, or drop it"
    return (
        f"arms.{a.base}: would give the same results as {b.base}, as {key} has no effect here: "
        f"{why}; change that, or drop the arm"
    )


def _why_idle(key: str, *runs: Run) -> str | None:
    """One rule must hold for all the runs: a setting may be idle in each for opposite reasons."""
    for rule in IN_RUNS:
        if rule.covers(key) and all(map(rule.when, runs)):
            return rule.why
    places = {"data.": None} | {f"test_data.{name}.": name for name in runs[0].test_data}
    places |= {f"calibration_keys.{name}.": name for name in runs[0].test_data}
    for prefix, name in ((p, name) for p, name in places.items() if key.startswith(p)):
        scenes = [_place(run, prefix, name) for run in runs]
        for rule in IN_SCENES:
            if rule.covers(key.removeprefix(prefix)) and all(
                isinstance(scene, Scene) and rule.when(scene, run, name is not None)
                for scene, run in zip(scenes, runs, strict=True)
            ):
                return rule.why
    return None


def _place(run: Run, prefix: str, test_set: str | None) -> Data | None:
    if test_set is None or test_set not in run.test_data:
        return None if test_set else run.data
    return run.test_data[test_set] if prefix.startswith("test") else run.calibrated_in(test_set)


def _datasets(run: Run) -> list[Recorded]:
    return [data for data in run.test_data.values() if isinstance(data, Recorded)]


def _is_even(run: Run, data: Data) -> bool:
    return (
        isinstance(data, Scene)
        and not data.people.blinks
        and not run.test.samples % data.people.frames_each
    )


def _needs_screen(run: Run) -> bool:
    return run.calibrates or run.tracker.traits.is_polynomial


def _can_glow(scene: Scene) -> bool:
    farthest_mm, lights_mm = scene.distances_mm[1], np.array(scene.rig.lights_mm)
    aside_mm = np.hypot(lights_mm[:, 0], lights_mm[:, 1]).min()
    off_lens_deg = np.degrees(np.arctan2(aside_mm, farthest_mm - lights_mm[:, 2].min()))
    return scene.rig.spectrum == "infrared" and off_lens_deg < DARK_PUPIL_DEG


def _is_at_most(run: Run, key: str) -> bool:
    """Whether, with only datasets to test on, no higher value would pick other frames."""
    section, name = key.split(".")
    now: dict[str, Any] = {"test": run.test, "calibration": run.calibration}
    raised = now | {section: now[section].model_copy(update={name: MAX_SAMPLES})}
    return len(_datasets(run)) == len(run.test_data) and all(
        _frames_used(data, *now.values()) == _frames_used(data, *raised.values())
        for data in _datasets(run)
    )


@remembered()
def _frames_used(data: Recorded, test: Testing, calibration: Calibration) -> tuple:
    found = held_back(data, test, calibration)
    count = min(test.samples, sum(len(each.tested) for each in found))
    return count, calibration.targets > 0, digest_of(*(r.tobytes() for each in found for r in each))
