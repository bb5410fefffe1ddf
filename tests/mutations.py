"""Plant one mistake at a time in a copy of the source, and check that its tests notice.

Name groups, such as `loss`, to plant only theirs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GEOMETRY = [
    ("geometry/normalisation.py", "eye_rotations[..., LEFT, 0, :] *= -1", "pass"),
    ("geometry/normalisation.py", "cross(z, x), z], axis=-2", "cross(z, x), z], axis=-1"),
    ("geometry/normalisation.py", "cross(z, x)", "cross(x, z)"),
    (
        "geometry/normalisation.py",
        "unit(left + right)",
        "unit(left / left[..., 2:] + right / right[..., 2:])",
    ),
    ("geometry/projection.py", "cross(x, z), z], axis=-2", "cross(x, z), z], axis=-1"),
    ("geometry/projection.py", "cross(x, z)", "cross(z, x)"),
    (
        "geometry/projection.py",
        "unit(unrotate(view.view_from_cam",
        "unit(rotate(view.view_from_cam",
    ),
    ("geometry/optics.py", "- index * _sine", "- 1 / index * _sine"),
    ("geometry/optics.py", "+ np.sin(angle) * sideways", "- np.sin(angle) * sideways"),
    ("geometry/camera.py", "k1, k2, p1, p2,", "k1, k2, p2, p1,"),
    ("geometry/rays.py", "pixels - 0.5", "pixels + 0.5"),
    ("geometry/warp.py", "view.view_from_cam,", "view.view_from_cam.T,"),
]
LOSS = [
    ("train3d/losses.py", "config.hinge_weight * hinges_mm", "0 * hinges_mm"),
    ("train3d/losses.py", "+ config.iris_weight", "- config.iris_weight"),
    ("train3d/losses.py", "+ config.origin_weight", "- config.origin_weight"),
    ("train3d/losses.py", "config.iris_weight * iris_mm", "iris_mm"),
    ("train3d/losses.py", "target_mm).mean()", "target_mm).sum()"),
    ("train3d/losses.py", "crop.mm_per_px", "1"),
    ("train3d/losses.py", "width_px / 2, crop.height_px / 2", "height_px / 2, crop.width_px / 2"),
    ("train3d/losses.py", "hinges_mm += distance", "hinges_mm -= distance"),
    ("train3d/losses.py", "(correction - 1).abs()", "(correction - 1)"),
    ("train3d/losses.py", "/ labelled.sum().clamp(min=1)", "/ labelled.numel()"),
    ("train3d/training/loop.py", "(miss + penalties_mm(", "(miss - penalties_mm("),
    ("train3d/training/loop.py", "crop_sizes.eye", "crop_sizes.face"),
    ("train3d/training/loop.py", "optimiser.zero_grad()", "pass"),
]
OPTIMISERS = [
    ("train3d/training/optimisers.py", "MUON_MOMENTUM = 0.95", "MUON_MOMENTUM = 0.9"),
    ("train3d/training/optimisers.py", "weight.grad.lerp(momentum, MUON_MOMENTUM)", "momentum"),
    ("train3d/training/optimisers.py", "max(update.shape)", "min(update.shape)"),
    (
        "train3d/training/optimisers.py",
        'group["lr"] * group["weight_decay"]',
        'group["weight_decay"]',
    ),
    ("train3d/training/optimisers.py", "step @ gram @ step", "step @ gram"),
    ("train3d/training/optimisers.py", "min(weight.shape[:2]) <= 4", "min(weight.shape[:2]) <= 3"),
    ("train3d/training/optimisers.py", "config.calibration_learning_rate", "config.learning_rate"),
    ("train3d/training/optimisers.py", 'group.setdefault("peak_lr", group["lr"])', 'group["lr"]'),
    ("train3d/training/optimisers.py", "(step + 1) /", "step /"),
]
DISTANCE = [
    ("train3d/network.py", "eyes.flip(1).roll(", "eyes.roll("),
    ("train3d/network.py", "roll(int(self.training)", "roll(0"),
    ("train3d/network.py", "roll(int(self.training)", "roll(1"),
    ("train3d/network.py", "seen = [eyes,", "seen = [eyes.flip(1),"),
    ("train3d/network.py", "[eyes.flatten(1), face]", "[eyes[:, [0, 0]].flatten(1), face]"),
]
FITTING = [
    ("geometry/fitting.py", "slopes, miss) + sds", "slopes, miss)"),
    ("geometry/fitting.py", "np.sqrt(np.maximum(variances, 0))", "np.maximum(variances, 0)"),
    ("geometry/fitting.py", "0))[..., None, :]", "0))[..., None]"),
    ("geometry/fitting.py", "return mean + (spread", "return (spread"),
    ("geometry/fitting.py", "(size / scale) ** 2) ** 2", "(size / scale) ** 2)"),
    ("geometry/fitting.py", "np.ma.median(", "np.ma.mean("),
]
CALIBRATION = [
    ("train3d/calibration.py", "wanted.direction_2d - given", "given - wanted.direction_2d"),
    ("train3d/calibration.py", "shift.mean(axis=2,", "shift.mean(axis=(1, 2),"),
    ("train3d/calibration.py", "AFFINE_RIDGE * np.eye(2)", "0 * np.eye(2)"),
    ("train3d/calibration.py", "- middle) @ gains", "- middle) @ gains.mT"),
    ("train3d/calibration.py", "(outputs.direction_2d - middle)", "outputs.direction_2d"),
    ("train3d/calibration.py", "np.radians(fitted.predict(", "(fitted.predict("),
    ("train3d/calibration.py", "np.repeat(parameters,", "np.repeat(parameters[::-1],"),
]
STATISTICS = [
    ("studies/statistics.py", "0.975", "0.95"),
    ("studies/statistics.py", "values.var(ddof=1)", "values.var()"),
    ("studies/statistics.py", "* people / (people - 1)", ""),
    ("studies/statistics.py", "max(common, 0)", "abs(common)"),
    ("studies/statistics.py", "products[~np.eye(seeds, dtype=bool)]", "products"),
    ("studies/statistics.py", "part / variance / count", "(part / variance) ** 2 / count"),
    ("studies/statistics.py", "- np.nan_to_num(other.shares)", "+ np.nan_to_num(other.shares)"),
    ("studies/statistics.py", "(2 * value or 1)", "(value or 1)"),
    ("studies/statistics.py", "places[-1] * (share", "(share"),
]
EYES = [
    ("synth/kernel/optics.py", "cornea.asphericity * z", "0.0 * z"),
    ("synth/kernel/optics.py", "across * x + oblique * y", "across * x - oblique * y"),
    ("synth/kernel/optics.py", "point.x - eye.pupil.across", "point.x + eye.pupil.across"),
    ("synth/kernel/optics.py", "point.y * eye.iris_aspect", "point.y"),
    ("synth/kernel/optics.py", "-pair.power * direction.z", "pair.power * direction.z"),
    ("synth/stage/glints.py", "lights_mm, poses.lenses.waypoint_mm", "lights_mm"),
    ("synth/people/poses.py", "[oblique, -across, zero]", "[oblique, across, zero]"),
    ("synth/people/poses.py", "if is_bent:", "if False:"),
    ("synth/people/anatomy.py", "-OUTWARD * imperfection", "OUTWARD * imperfection"),
    ("synth/people/anatomy.py", "=-toricity", "=toricity"),
    ("synth/people/anatomy.py", "mirror * np.sqrt", "np.sqrt"),
]
ROOM = [
    ("synth/kernel/room.py", "return nose * ", "return "),
    ("synth/kernel/room.py", "to_brow, crest,", "to_brow, -99.0,"),
    ("synth/kernel/room.py", "seen = edge(below_lid,", "seen = edge(99.0,"),
    ("synth/kernel/room.py", "minus(point, eye.cornea_centre)", "minus(point, eye.centre)"),
    ("synth/stage/processing.py", "(steps - 1) / 2", "0"),
    ("synth/stage/__init__.py", "returned * self.rig_share", "returned"),
]
NEAR = [
    ("synth/kernel/near.py", "light.power * nearness * nearness", "1.0"),
    ("synth/kernel/near.py", "1.0 - distance * view.focus_power", "1.0 - 32.0 * view.focus_power"),
    ("synth/render.py", "not camera.is_pinhole", "any(rig.distortion)"),
    ("synth/people/heads.py", "slip_mm * unit(slip_way)", "slip_mm * slip_way"),
]
MOVEMENTS = [
    ("synth/people/movements.py", "0.021, 0.0027", "0.021, 0.0018"),
    ("synth/people/poses.py", "frame if trace is None else recording", "frame"),
    ("geometry/rotations.py", "(-1, -1, 1)", "(1, -1, 1)"),
]
GROUPS = {
    "room": (ROOM, ["tests/synth/test_webcam.py"]),
    "near": (NEAR, ["tests/synth/test_headset.py"]),
    "movements": (MOVEMENTS, ["tests/synth/test_sequences.py"]),
    "geometry": (GEOMETRY, ["tests/geometry"]),
    "eyes": (EYES, ["tests/synth", "-k", "test_real_eyes or test_labels"]),
    "loss": (LOSS, ["tests/train3d/test_loss.py"]),
    "optimisers": (OPTIMISERS, ["tests/train3d/test_optimisers.py"]),
    "distance": (DISTANCE, ["tests/train3d/test_network.py", "-k", "each_distance"]),
    "fitting": (FITTING, ["tests/geometry/test_fitting.py"]),
    "calibration": (CALIBRATION, ["tests/train3d/test_calibration.py"]),
    "statistics": (STATISTICS, ["tests/studies/test_statistics.py", "-k", "by_hand"]),
}


def first_failure(tests, name="__init__.py", right="", wrong=""):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "gazerig", Path(folder, "gazerig"))
        path = Path(folder, "gazerig", name)
        source = path.read_text("utf-8")
        if right not in source:
            sys.exit(f"{name} no longer has: {right}")
        path.write_text(source.replace(right, wrong), "utf-8")
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", ROOT / tests[0], *tests[1:]]
        environment = os.environ | {"GAZERIG_TEST_DATA": ""}
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    failed = [line for line in run.stdout.splitlines() if line.startswith("FAILED")]
    if run.returncode and not failed:
        sys.exit(f"the tests did not run:\n{run.stdout}{run.stderr}")
    return failed[0].split("::")[1].split(" - ")[0] if failed else None


if __name__ == "__main__":
    failures = []
    for mistakes, tests in (GROUPS[name] for name in sys.argv[1:] or GROUPS):
        assert first_failure(tests) is None, f"{tests[0]} fails with no mistake planted"
        for name, right, wrong in mistakes:
            failures.append(first_failure(tests, name, right, wrong))
            print(f"{name}: {right} -> {wrong}\n    {failures[-1] or 'NOT NOTICED'}", flush=True)
    sys.exit(None in failures)
