"""Training one model for use as a tracker: `gazerig train`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import tomli_w

from gazerig.studies.schema import Recipe, Trainable
from gazerig.studies.study import preset_table
from gazerig.synth.folders import claim, write_whole
from gazerig.synth.scene import Scene, is_scene
from gazerig.synth.settings import InputError, Table, anchor_paths, flatten, merge, nest, show
from gazerig.train3d.model_file import MODEL_NAME, save_model
from gazerig.train3d.recorded_data import RecordedData, is_flat
from gazerig.train3d.recordings import Recordings
from gazerig.train3d.training import Trained, pick_device, train

KIND, FORMAT = "model", 1
PERSONAL = {"network": {"calibration_parameters": 3}}
DEPTH_SHARE = 0.45
"""Of the least distance to the eyes: how far training targets lie before and behind the screen."""
SCREEN_MARGIN = 1.4


@dataclass(frozen=True)
class TrainingJob:
    source: Scene | Recordings
    recipe: Recipe
    notes: tuple[str, ...]

    @classmethod
    def plan(
        cls, source: str | Path, preset: str = "quick", changes: Mapping[str, Any] | None = None
    ) -> Self:
        """From a scene or a dataset. Later wins: the scene, the safer defaults, preset, changes."""
        changed = anchor_paths(nest(changes or {}), Path())
        recipe = merge(PERSONAL, Recipe.own_keys(preset_table(preset)))
        if is_scene(source):
            scene = Scene.load(source, Scene.own_keys(changed))
            safer = {k: v for k, v in _for_rays_in_3d(scene).items() if k not in flatten(changed)}
            settings = Trainable.parse(merge(scene.table(), nest(safer), recipe, changed))
            listed = "; ".join(f"{key} = {show(value)}" for key, value in safer.items())
            notes = (f"to learn where rays start, this trains with {listed}",) if safer else ()
            table = settings.table()
            return cls(
                Scene.parse(Scene.own_keys(table)), Recipe.parse(Recipe.own_keys(table)), notes
            )

        recordings = Recordings.open(source)
        flat = {"network": {"fixed_origin": is_flat(recordings.targets_mm())}}
        chosen = Recipe.parse(merge(recipe, flat, {"train": {"jitter": 0}}, changed))
        if chosen.train.jitter:
            raise InputError(
                "train.jitter: a dataset's frames are cropped only once; leave it at 0"
            )
        return cls(recordings, chosen, ())

    def run(
        self, folder: Path, seed: int, on_progress: Callable[[int], None]
    ) -> tuple[Trained, dict[int, str]]:
        """Also returns why each unusable frame of a dataset was left out."""
        network, config = self.recipe.network, self.recipe.train
        device = pick_device(config)
        with claim(folder, KIND, FORMAT):
            if (folder / MODEL_NAME).exists():
                raise InputError(f"--out: {folder} already holds a model; name another folder")
            data, settings = self.source, self.recipe.table()
            if isinstance(data, Scene):
                trained, dropped = train(data, network, config, seed, on_progress), {}
                settings |= data.table()
            else:
                recorded = RecordedData(data, network.crop_sizes, config, seed, device)
                trained, dropped = (
                    train(recorded, network, config, seed, on_progress),
                    recorded.dropped,
                )
                settings["dataset"] = str(data.folder)
            write_whole(folder / "settings.toml", tomli_w.dumps({"seed": seed} | settings))
            write_whole(folder / "curve.csv", pd.DataFrame(trained.curve).to_csv(index=False))
            save_model(trained.network, folder / MODEL_NAME)
        return trained, dropped


def _for_rays_in_3d(scene: Scene) -> Table:
    """One plane lets the origin slide, and a shared target lets vergence stand in for it."""
    targets, changes = scene.targets, Table()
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
