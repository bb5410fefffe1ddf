import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates, uniform_filter

from gazerig.geometry import LEFT, PAPER_CROPS, RIGHT, CropSize, CropSizes, normalise, warp_crop
from gazerig.synth import render_crops, render_frames

SMALL_CROPS = CropSizes(CropSize(64, 32, 91), CropSize(48, 16, 20))
SAMPLES = range(12)
BOTH_SIZES = pytest.mark.parametrize("sizes", [PAPER_CROPS, SMALL_CROPS], ids=["paper", "small"])


def both_paths(scene, sizes):
    """(eyes, face) drawn directly, and the same warped from sensor frames."""
    direct, frames = render_crops(scene, SAMPLES, sizes=sizes), render_frames(scene, SAMPLES)
    eyes, faces = [], []
    for image, camera, detections in zip(
        frames.images, frames.cameras, frames.labels.detection_px, strict=True
    ):
        views = normalise(camera, detections, sizes)
        eyes.append(
            [warp_crop(image, camera, views.eyes[side], sizes.eye) for side in (LEFT, RIGHT)]
        )
        faces.append(warp_crop(image, camera, views.face, sizes.face))
    return (direct.eyes.astype(float), direct.face.astype(float)), (
        np.array(eyes, float),
        np.array(faces, float),
    )


def test_crops_have_the_papers_sizes_by_default(scene):
    batch = render_crops(scene(), range(3), seed=0)
    assert (batch.eyes.shape, batch.face.shape) == ((3, 2, 112, 224), (3, 56, 224))
    assert batch.eyes.dtype == batch.face.dtype == np.uint8


def test_a_sample_is_the_same_in_any_batch_order_or_thread(scene):
    rig = scene({"rig.lights_mm": [[0, 0, 0], [150, 20, 0]]})
    whole = render_crops(rig, range(9), threads=1)
    for indices, threads in (([7], 1), ([8, 2, 7, 0], 3)):
        part = render_crops(rig, indices, threads=threads)
        assert_array_equal(part.eyes, whole.eyes[indices])
        assert_array_equal(part.face, whole.face[indices])
    assert (render_crops(rig, range(9), seed=1).eyes != whole.eyes).mean() > 0.9


@BOTH_SIZES
def test_direct_crops_match_warped_frames(scene, sizes):
    tall = scene({"rig.image_px": [1150, 420]}, noise=False)  # no crop leaves this window
    for direct, warped in zip(*both_paths(tall, sizes), strict=True):
        difference = np.abs(direct - warped)
        # Only the paper's eye crops keep the sensor's resolution. The rest shrink it by 4 to 18.
        mean, worst_percent = (1, 6) if direct.shape[-2] == 112 else (2.5, 20)
        assert difference.mean() < mean
        assert np.quantile(difference, 0.99) < worst_percent


@BOTH_SIZES
def test_both_paths_agree_in_noise_and_glint_energy(scene, sizes):
    def eyes(*arguments, **options):
        direct, warped = both_paths(scene(*arguments, **options), sizes)
        return np.stack([direct[0], warped[0]]).reshape(2, -1, *direct[0].shape[-2:])

    clean = eyes(noise=False)
    in_patches = uniform_filter(eyes() - clean, (1, 1, 8, 8), mode="wrap")
    direct, warped = in_patches.std(axis=(1, 2, 3))
    assert direct == pytest.approx(warped, rel=0.15)
    direct, warped = (clean - eyes({"rig.glints": False}, noise=False)).sum(axis=(1, 2, 3))
    assert direct == pytest.approx(warped, rel=0.1)
    assert direct > 0


def test_turning_glints_off_changes_only_the_glints(scene):
    lit, unlit = (render_crops(scene({"rig.glints": on}), SAMPLES).eyes for on in (True, False))
    assert 0 < (lit != unlit).mean() < 0.02
    assert (lit >= unlit).all()


def test_the_pupil_glows_only_for_a_light_beside_the_lens(scene):
    def pupil_grey(x_mm, bright=True):
        changes = {"rig.lights_mm": [[x_mm, 0, 0]], "rig.bright_pupil": bright, "rig.glints": False}
        crops = render_crops(scene(changes, noise=False), SAMPLES)
        at = crops.normalisation.eyes.project(crops.poses.pupil_mm) + PAPER_CROPS.eye.centre_px
        x, y = at.round().astype(int).reshape(-1, 2).T
        return np.median(crops.eyes.reshape(-1, 112, 224)[range(len(x)), y, x])

    assert pupil_grey(0) > 130 > pupil_grey(20) > 40 > pupil_grey(150)
    assert pupil_grey(0, bright=False) == pupil_grey(150)


def test_detections_are_jittered_within_three_percent(scene):
    tiny = {"rig.image_px": [32, 16], "rig.focal_px": 100}
    exact = render_frames(scene({"detector.jitter": 0, **tiny}), range(2000)).labels.detection_px
    found = render_frames(scene(tiny), range(2000)).labels.detection_px
    share = np.linalg.norm(found - exact, axis=-1) / np.linalg.norm(
        exact[:, :1] - exact[:, 1:], axis=-1
    )
    assert_allclose([share.max(), share.mean()], [0.03, 0.02], rtol=0.02)
    assert (exact[:, LEFT, 0] > exact[:, RIGHT, 0]).all()


def test_rendering_needs_no_torch_or_opengl():
    program = (
        "import sys; from gazerig.synth import Scene, render_crops;"
        "render_crops(Scene.load('supplement'), [0]);"
        "assert not {'torch', 'pyrender', 'OpenGL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_direct_crop_keeps_as_much_of_the_iris_pattern_as_a_warped_one(scene):
    """A network that trains on smoother irises does worse on a camera's frames."""
    plain = scene({"rig.glints": False}, noise=False)
    sizes = CropSizes(CropSize(80, 48, 160), SMALL_CROPS.face)
    crops = render_crops(plain, SAMPLES, sizes=sizes)
    centres_px = crops.normalisation.eyes.project(crops.poses.pupil_mm) + sizes.eye.centre_px
    turn = np.linspace(-0.5, 0.5, 9)  # beside the pupil, clear of the lids

    def roughness(eyes):
        arcs = []
        for eye, (x, y) in zip(eyes.reshape(-1, 48, 80), centres_px.reshape(-1, 2), strict=True):
            at = y + 11 * np.sin(turn), x + 11 * np.cos(turn)
            arcs.append(np.diff(map_coordinates(eye, at, order=1), 2))
        return np.median(np.abs(arcs))

    (direct, _), (warped, _) = both_paths(plain, sizes)
    assert 1 < roughness(direct) / roughness(warped) < 1.8
