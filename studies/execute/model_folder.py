"""Training one model for use as a tracker: `gazerig train`."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import tomli_w
import torch

from gazerig.common.csv_file import to_csv
from gazerig.common.digests import digest_of, look_again
from gazerig.common.errors import InputError
from gazerig.common.folders import claim, write_whole
from gazerig.common.settings import Table, anchor_paths, flatten, merge, nest, show
from gazerig.common.source_files import code_digests
from gazerig.studies.plan.provenance import training_digests
from gazerig.studies.plan.schema import Recipe, Trainable
from gazerig.studies.plan.study import preset_table
from gazerig.synth.recordings import Recordings
from gazerig.synth.scene import Scene, is_scene
from gazerig.synth.scene.camera_file import read_cameras
from gazerig.train3d.config import EXTRA_JITTER, NETWORK_NAME
from gazerig.train3d.finder.teaching import finder_samples, teach_finder
from gazerig.train3d.model_file import MODEL_NAME
from gazerig.train3d.sources.datasets import Recorded, is_flat
from gazerig.train3d.sources.scenes import Rendered
from gazerig.train3d.training.hardware import pick_device
from gazerig.train3d.training.limits import check_training
from gazerig.train3d.training.loop import Trained, train

KIND, FORMAT = "model", 1
PERSONAL = {"network": {"calibration_parameters": 3}}
LONGER = {"quick": {"train": {"samples": 300_000}}}
"""A tracker must serve its hardest user, and takes one training where a study takes many."""
DEPTH_SHARE = 0.45
"""Of the least distance to the eyes: how far training targets lie before and behind the screen."""
SCREEN_MARGIN = 1.4
WHOLE_EYE = {
    "network.eye_px": [64, 52],
    "network.eye_interocular_px": 107,
    "network.window_mm": [28.3, 23.6],
}
"""With no glint, gaze shows only against the lids and corners, which the usual window cuts."""
LEAST_SPECTACLES = 0.25
"""Their glare looks like a bright pupil, and draws a window that has never seen it."""


@dataclass(frozen=True)
class TrainingJob:
    source: Rendered | Recorded
    recipe: Recipe
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        scene = self.source if isinstance(self.source, Scene) else None
        check_training(self.recipe.network, self.recipe.train, scene)

    @classmethod
    def plan(
        cls, source: str | Path, preset: str = "quick", changes: Mapping[str, Any] | None = None
    ) -> Self:
        """From a scene or a dataset. Later wins: the scene, the safer defaults, preset, changes."""
        look_again()
        changed = read_cameras(anchor_paths(nest(changes or {}), Path()))
        recipe = merge(PERSONAL, EXTRA_JITTER, Recipe.own_keys(preset_table(preset, LONGER)))
        if is_scene(source):
            scene = Scene.load(source, Scene.own_keys(changed))
            scene.need_face(NETWORK_NAME)
            safer = {k: v for k, v in _safer(scene).items() if k not in flatten(changed)}
            settings = Trainable.parse(merge(scene.table(), nest(safer), recipe, changed))
            listed = "; ".join(f"{key} = {show(value)}" for key, value in safer.items())
            notes = (
                (f"to serve more users and screens, this trains with {listed}",) if safer else ()
            )
            table = settings.table()
            return cls(
                Rendered.parse(Scene.own_keys(table)), Recipe.parse(Recipe.own_keys(table)), notes
            )

        recorded = Recorded(folder=str(Path(source).resolve()))
        recorded.open().need_face(NETWORK_NAME)
        recorded.check_trainable()
        flat = {"network": {"fixed_origin": is_flat(recorded.targets_mm())}}
        return cls(recorded, Recipe.parse(merge(recipe, flat, changed)), ())

    @property
    def recordings(self) -> Recordings | None:
        return self.source.open() if isinstance(self.source, Recorded) else None

    @property
    def samples(self) -> int:
        """That the gaze network and then the eye finder see."""
        return self.recipe.train.samples + finder_samples(self.recipe.train)

    def run(self, folder: Path, seed: int, on_progress: Callable[[int], None]) -> Trained:
        network, config = self.recipe.network, self.recipe.train
        pick_device(config)  # before the folder is made
        unfinished = folder / "unfinished"
        # Threads wait for each other after every small layer, which on a busy machine is ruinous.
        is_large = network.trunk == "resnet18"
        torch.set_num_threads(config.threads or (torch.get_num_threads() if is_large else 1))
        settings: Table = {"seed": seed} | self.recipe.table()
        settings["train"]["threads"] = torch.get_num_threads()
        look_again()
        settings["files"] = training_digests(self.source, network)
        settings["code"] = code_digests(__name__)
        with claim(folder, KIND, FORMAT):
            if (folder / MODEL_NAME).exists():
                raise InputError(f"--out: {folder} already holds a model; name another folder")
            settings |= (
                {"dataset": self.source.folder} if self.source.folder else self.source.table()
            )
            text = tomli_w.dumps(settings)
            checkpoint = unfinished / f"{digest_of(text)}.checkpoint"
            trained = train(
                self.source, network, config, seed, on_progress, checkpoint, for_frames=True
            )
            torch.set_num_threads(1)
            finder = teach_finder(
                trained.data,
                finder_samples(config),
                seed,
                lambda done: on_progress(config.samples + done),
            )
            write_whole(folder / "settings.toml", text)
            write_whole(folder / "curve.csv", to_csv(pd.DataFrame(trained.curve)))
            replace(trained.model, finder=finder).save(folder / MODEL_NAME)
            shutil.rmtree(unfinished, ignore_errors=True)
        return trained


def _safer(scene: Scene) -> Table:
    """One plane lets the origin slide, and a shared target lets vergence stand in for it."""
    targets = scene.targets
    changes: Table = {}
    if scene.people.spectacles < LEAST_SPECTACLES:
        changes["people.spectacles"] = LEAST_SPECTACLES
    if not scene.rig.has_glints:
        changes |= WHOLE_EYE
    if targets.shared:
        changes["targets.shared"] = False
    if len(set(targets.depths_mm)) == 1:
        reach_mm = round(DEPTH_SHARE * scene.head.distance_mm[0])
        changes["targets.depths_mm"] = [-reach_mm, 0, reach_mm]
    if targets.layout == "screen":
        # Wider than the screen, so that a nearer screen still finds angles that were trained.
        changes["screen.size_mm"] = [round(SCREEN_MARGIN * side) for side in scene.screen.size_mm]
        changes |= {"targets.layout": "sightlines", "targets.scatter": True, "targets.points": []}
    return changes
