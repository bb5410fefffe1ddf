"""One run, in a process of its own: `python -m gazerig.studies.worker RUN_FOLDER THREADS`.

It prints the samples done so far, which also ends it once nobody is listening.
"""

import json
import platform
import sys
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from gazerig import __version__
from gazerig.geometry import LEFT, RIGHT
from gazerig.studies.folder import RunFolder
from gazerig.studies.study import Run
from gazerig.synth.folders import write_whole
from gazerig.train3d.evaluation import evaluate
from gazerig.train3d.examples import Source
from gazerig.train3d.model_file import save_model
from gazerig.train3d.training import DivergedError, train

EXAMPLES = 4


def execute(folder: RunFolder) -> None:
    run = folder.read_run()
    trained = train(run.scene, run.network, run.train, run.seed, lambda n: print(n, flush=True))
    save_model(trained.network, folder.model)
    tables = {
        name: evaluate(trained.network, scene, run.test.samples, run.test.seed)
        for name, scene in run.test_scenes.items()
    }
    errors = pd.concat(tables, names=["test_set", "row"]).droplevel("row")
    write_whole(folder.errors, errors.to_csv(float_format="%.7g"))
    write_whole(folder.curve, pd.DataFrame(trained.curve).to_csv(index=False))
    write_whole(folder.examples, _example_sheet(run))

    device = trained.network.mean_calibration.device
    record = {
        "weights": sum(parameter.numel() for parameter in trained.network.parameters()),
        "train_seconds": trained.seconds,
        "render_seconds": trained.render_seconds,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": {"gazerig": __version__} | {n: version(n) for n in ("torch", "numba", "numpy")},
    }
    write_whole(folder.record, json.dumps(record, indent=2))


def _example_sheet(run: Run) -> bytes:
    """A few training samples as the network sees them: the eye crops above the face crop."""
    indices = np.arange(EXAMPLES) * run.scene.people.frames_each
    source = Source(run.scene, run.seed, "train", run.network.crop_sizes, torch.device("cpu"))
    seen = source.examples(source.render(indices)).inputs
    eye_crops, face_crops = seen.eyes.numpy(), seen.face.numpy()
    gap = max(eye_crops.shape[-1] // 32, 1)

    def framed(images: np.ndarray, width: int = 0) -> np.ndarray:
        spare = max(width - images.shape[-1], 2 * gap)
        return np.pad(
            images, [(0, 0), (gap, gap), (spare // 2, spare - spare // 2)], constant_values=255
        )

    eyes = np.concatenate([framed(eye_crops[:, RIGHT]), framed(eye_crops[:, LEFT])], axis=2)
    width = max(eyes.shape[-1], face_crops.shape[-1]) + 4 * gap
    samples = np.concatenate([framed(eyes, width), framed(face_crops, width)], axis=1)
    return cv2.imencode(".png", np.hstack(list(samples)))[1].tobytes()


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[2]))
    try:
        execute(RunFolder(Path(sys.argv[1])))
    except DivergedError as error:
        sys.exit(str(error))
