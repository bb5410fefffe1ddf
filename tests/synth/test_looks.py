import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gazerig.synth import Part, render_crops, render_frames

SAMPLES = range(8)


def tones(frames):
    return {
        part: np.median(frames.images[frames.masks == part], axis=0)
        for part in Part
        if (frames.masks == part).any()
    }


def test_infrared_skin_is_brightest_and_the_iris_mid_grey(scene):
    tone = tones(render_frames(scene(), SAMPLES, masks=True))
    assert tone[Part.GLINT] > 245
    assert tone[Part.SKIN] >= tone[Part.SCLERA] > tone[Part.IRIS] > 70 > 25 > tone[Part.PUPIL]


def test_visible_light_is_rgb_with_the_same_geometry(scene):
    grey, colour = (
        render_frames(
            scene({"rig.spectrum": s, "rig.room_light": 0}, name="nir"), SAMPLES, masks=True
        )
        for s in ("infrared", "visible")
    )
    assert_array_equal(grey.masks, colour.masks)
    tone = tones(colour)
    red, green, blue = tone[Part.SKIN]
    assert red > green > blue
    assert tone[Part.SCLERA][2] > blue
    assert tone[Part.PUPIL].max() < 25
    assert render_crops(scene({"rig.spectrum": "visible"}), [0]).eyes.shape == (1, 2, 112, 224, 3)


def test_spectacles_belong_to_a_person_and_glare(scene):
    wearing = scene({"people.spectacles": 0.5, "people.frames_each": 4, "rig.camera_pitch_deg": 0})
    frames = render_frames(wearing, range(40), masks=True)
    worn = (frames.masks == Part.SPECTACLES).any(axis=(1, 2)).reshape(10, 4)
    assert set(worn.sum(axis=1)) == {0, 4}
    greys = frames.images[frames.masks == Part.SPECTACLES]
    assert np.median(greys) < 100
    assert (greys > 250).sum() > 200


def test_defocus_softens_only_a_face_out_of_focus(scene):
    def steepest(changes):
        images = render_frames(scene(changes, noise=False), SAMPLES).images.astype(float)
        return np.abs(np.diff(images)).max(axis=(1, 2)).mean()

    assert steepest({"rig.aperture_mm": 10, "rig.focus_mm": 650}) == pytest.approx(
        steepest({}), rel=0.01
    )
    assert steepest({"rig.aperture_mm": 10, "rig.focus_mm": 520}) < 0.4 * steepest({})


def test_noise_and_exposure_are_as_set(scene):
    def image(exposure, read=0, shot=0):
        changes = {
            "rig.exposure": [exposure] * 2,
            "rig.read_noise_grey": read,
            "rig.shot_noise_grey": shot,
        }
        return render_frames(scene(changes), [0]).images[0].astype(float)

    clean = image(1)
    middle = (clean > 100) & (clean < 150)
    assert image(0.5)[middle].mean() == pytest.approx(clean[middle].mean() / 2, rel=0.01)
    read, shot = image(1, read=5) - clean, image(1, shot=8) - clean
    assert read[middle].std() == pytest.approx(5, rel=0.03)
    assert shot[middle].std() == pytest.approx(8 * np.sqrt(clean[middle].mean() / 255), rel=0.03)
    for axis in (0, 1):
        assert abs(np.corrcoef(read[middle], np.roll(read, 1, axis)[middle])[0, 1]) < 0.02
