"""Write the settings reference and the pictures in the docs: `make docs`."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel

from gazerig.common.settings import show
from gazerig.implicit.config import Viewing
from gazerig.studies.execute.slurm import Cluster
from gazerig.studies.plan.schema import Outline, Published, Question, Sources, Test
from gazerig.synth import Scene, render_frames
from gazerig.synth.preview.sheet import Preview
from gazerig.synth.scene.population import REAL_EYES, Normal
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import Calibration, Network, Training

DOCS = Path(__file__).parent
INTRODUCTION = """# Settings

<!-- Written by docs/generate.py from the settings classes. -->

A key is spelt the same in a scene file, a study file and `--set`. A range is `[low, high]`, drawn
from uniformly. A normal draw is `{ mean = ..., sd = ... }`, and either half can be set alone, as in
`people.pupil_diameter_mm.mean = 6`. One number can stand for a range. Built-in scenes and
presets change some of these defaults. The [imperfections](eyes.md), from `people.pupil_nasal_mm`
on, are zero in ideal eyes. A study's `test` and `calibration` also take scene keys.
"""


def section(title: str, model: type[BaseModel], prefix: str) -> str:
    rows = [f"\n## {title}\n", "| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in model.model_fields.items():
        default = REAL_EYES.get(name, field.default)
        if isinstance(default, Normal):
            text = f"{default.mean:g} ± {default.sd:g}"
        else:
            is_plain = isinstance(default, tuple | int | float | str) and default not in ((), "")
            text = f"`{show(default)}`" if is_plain else ""
        rows.append(f"| `{prefix}{name}` | {text} | {field.description} |")
    return "\n".join(rows) + "\n"


def settings_page() -> str:
    sections = [
        section(f"Scene: {name}", type(field.default), f"{name}.")
        for name, field in Scene.model_fields.items()
    ]
    sections += [
        section("Study", Outline, ""),
        section("Study: data", Sources, ""),
        section("Study: each question", Question, ""),
        section("Study: each published table", Published, ""),
        section("Study: viewing", Viewing, "viewing."),
        section("Study: calibration", Calibration, "calibration."),
        section("Study: tracker", TrackerKind, "tracker."),
        section("Study: test", Test, "test."),
        section("Study: network", Network, "network."),
        section("Study: train", Training, "train."),
        section("Slurm file", Cluster, ""),
    ]
    return INTRODUCTION + "".join(sections)


def gallery() -> np.ndarray:
    variations = [
        {"rig.bright_pupil": False},
        {},
        {"rig.lights_mm": [[-150, 0, 0], [150, 0, 0]]},
        {"people.spectacles": 1, "rig.camera_pitch_deg": 10},
        {"people.blinks": 1},
        {"rig.spectrum": "visible", "people.faces": "real", "rig.tone_curve": 0.8},
    ]
    framing = {"people.frames_each": 1, "rig.image_px": [720, 240], "head.distance_mm": [650, 750]}
    images = [
        render_frames(Scene.load("nir", framing | changes), [index], seed=1).images[0]
        for index, changes in enumerate(variations)
    ]
    rgb = [np.dstack([image] * 3) if image.ndim == 2 else image for image in images]
    return np.vstack([np.hstack(rgb[row : row + 2]) for row in range(0, len(rgb), 2)])[..., ::-1]


def headset() -> np.ndarray:
    images = render_frames(Scene.load("headset", {"people.frames_each": 1}), range(6)).images
    return cv2.pyrDown(np.vstack([np.hstack(row) for row in np.split(images, 2)]))


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(settings_page(), "utf-8")
    Preview.of_scene(Scene.load("nir")).save(DOCS / "images/preview.png")
    cv2.imwrite(
        str(DOCS / "images/preview.jpg"),
        cv2.imread(str(DOCS / "images/preview.png")),
        [cv2.IMWRITE_JPEG_QUALITY, 85],
    )
    (DOCS / "images/preview.png").unlink()
    cv2.imwrite(str(DOCS / "images/gallery.jpg"), gallery(), [cv2.IMWRITE_JPEG_QUALITY, 90])
    cv2.imwrite(str(DOCS / "images/headset.jpg"), headset(), [cv2.IMWRITE_JPEG_QUALITY, 90])
