"""One training and its tests: `python -m gazerig.studies.worker THREADS RUN_FOLDER...`.

It prints the samples done so far, which also ends it once nobody is listening.
"""

import json
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch

from gazerig import __version__
from gazerig.geometry import LEFT, RIGHT
from gazerig.studies.folder import RunFolder
from gazerig.studies.study import Run
from gazerig.synth import Scene
from gazerig.synth.folders import write_whole
from gazerig.train3d.evaluation import error_table, evaluate
from gazerig.train3d.examples import Source
from gazerig.train3d.feature_trackers import track_features
from gazerig.train3d.model_file import load_model, save_model
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.training import DivergedError, pick_device, train

EXAMPLES = 4


def execute(folders: list[RunFolder]) -> None:
    """Runs that share one training. If one of them is finished, its network serves the rest."""
    run = folders[0].read_run()
    record: dict[str, Any] = {
        "device": "CPU",
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": {"gazerig": __version__} | {n: version(n) for n in ("torch", "numba", "numpy")},
    }
    network = None
    if donors := [folder for folder in folders if folder.finished and folder.model.exists()]:
        network = load_model(donors[0].model).to(pick_device(run.train))
        curve, record = donors[0].curve.read_text(), json.loads(donors[0].record.read_bytes())
    elif run.trains:
        trained = train(run.scene, run.network, run.train, run.seed, lambda n: print(n, flush=True))
        network, curve = trained.network, pd.DataFrame(trained.curve).to_csv(index=False)
        record["weights"] = sum(parameter.numel() for parameter in network.parameters())
        record["train_seconds"], record["render_seconds"] = trained.seconds, trained.render_seconds
        if (device := pick_device(run.train)).type == "cuda":
            record["device"] = torch.cuda.get_device_name(device)

    for folder in (folder for folder in folders if not folder.finished):
        run = folder.read_run()
        if network:
            save_model(network, folder.model)
            write_whole(folder.curve, curve)
            write_whole(folder.examples, _example_sheet(run))
        tables = {name: _test(run, network, scene) for name, scene in run.test_scenes.items()}
        errors = pd.concat(tables, names=["test_set", "row"]).droplevel("row")
        write_whole(folder.errors, errors.to_csv(float_format="%.7g"))
        write_whole(folder.record, json.dumps(record, indent=2))
        print(run.work, flush=True)


def _test(run: Run, network: GazeNetwork | None, scene: Scene) -> pd.DataFrame:
    count, seed = run.test.samples, run.test.seed
    if network:
        return evaluate(network, scene, count, seed, run.calibration)
    threads = torch.get_num_threads()
    table = error_table(track_features(run.tracker, scene, count, seed, run.calibration, threads))
    if run.tracker.kind == "regression":  # it gives a point, and its ray was made up to score that
        table[table.filter(regex="^(origin|direction|distance|ray)_").columns] = np.nan
    return table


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
    torch.set_num_threads(int(sys.argv[1]))
    try:
        execute([RunFolder(Path(path)) for path in sys.argv[2:]])
    except DivergedError as error:
        sys.exit(str(error))
