"""From a study file to the runs that it calls for.

Settings are layered, and later ones win: the file, the preset, `--set`, the arm's own values.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.schema import Condition, Outline, StudyFile, TestSize
from gazerig.synth.scene import BUILTIN_SCENES, Scene
from gazerig.synth.settings import (
    InputError,
    Settings,
    Table,
    anchor_paths,
    flatten,
    merge,
    nest,
    read_toml,
    show,
)
from gazerig.train3d.config import Calibration, Network, TrackerKind, Training

BUILTIN_STUDIES = Path(__file__).parent / "builtin"
PRESETS = read_toml("presets", Path(__file__).parent, "preset")


class Run(Settings):
    """Everything that decides the numbers of one training and its tests."""

    arm: str
    seed: int
    scene: Scene
    network: Network
    train: Training
    calibration: Calibration
    tracker: TrackerKind
    test: TestSize
    test_scenes: dict[str, Scene]
    files: list[dict[str, str]]
    """Digests of the files that each scene names."""

    @property
    def name(self) -> str:
        return run_name(self.arm, self.seed)

    @property
    def trains(self) -> bool:
        return self.tracker.kind == "network"

    @property
    def work(self) -> int:
        """In samples, for showing progress."""
        return self.train.samples if self.trains else self.test.samples

    @property
    def training(self) -> Hashable:
        """Runs that are equal in this share one trained network."""
        return (self.seed, self.scene, self.network, self.train) if self.trains else self.name


def run_name(arm: str, seed: int) -> str:
    return f"{arm}-seed{seed}"


@dataclass(frozen=True)
class Study:
    resolved: Table
    """Every setting spelt out. As a study file, it gives the same runs."""
    runs: tuple[Run, ...]
    notes: tuple[str, ...]
    """One for each setting of the user's that is overruled, unused or perhaps misspelt."""

    @classmethod
    def load(
        cls,
        name_or_path: str | Path,
        preset: str | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> Self:
        """A built-in study or a TOML file, with changes such as `{"train.samples": 5000}`."""
        written = read_toml(name_or_path, BUILTIN_STUDIES, "study")
        changed = merge(
            anchor_paths(nest(changes or {}), Path()), {"preset": preset} if preset else {}
        )
        outline = Outline.parse(Outline.own_keys(merge(written, changed)))
        from_preset = preset_table(outline.preset, outline.presets)
        layered = merge(written, from_preset, changed)

        scene_name = Outline.parse(Outline.own_keys(layered)).scene
        scene_file = read_toml(scene_name, BUILTIN_SCENES, "scene", Path(name_or_path).parent)
        scene = Scene.from_tables(scene_file, prefix=f"{scene_name}: ").table()
        settings = StudyFile.parse(merge(scene, {"test": scene}, layered))

        resolved = settings.table()
        del resolved["scene"]  # its keys are all spelt out, and a path would not travel
        resolved["test"]["rig"] = layered.get("test", {}).get("rig", {})
        values = flatten(resolved)
        resolved["presets"] = {
            settings.preset: nest(
                {key: values[key] for key in flatten(from_preset) if key in values}
            )
        }
        runs = sorted(_plan(settings, resolved), key=lambda run: run.seed)
        return cls(
            resolved, tuple(runs), tuple(_overruled(settings, written, from_preset, changed))
        )


def preset_table(name: str, amendments: Table | None = None) -> Table:
    presets = merge(PRESETS, amendments or {})
    if name not in presets:
        raise InputError(f"preset: {name!r} is unknown; use one of: {', '.join(presets)}")
    return presets[name]


def _plan(settings: StudyFile, resolved: Table) -> Iterator[Run]:
    test_size = TestSize.parse(TestSize.own_keys(resolved["test"]))
    for arm, own in settings.arms.items():
        if stray := set(own) & (set(StudyFile.model_fields) - set(Condition.model_fields)):
            raise InputError(f"arms.{arm}.{stray.pop()}: is the same for every arm; set it outside")
        condition = Condition.parse(merge(Condition.own_keys(resolved), own), f"arms.{arm}.")
        scene = Scene.parse(Scene.own_keys(condition.table()))
        # An arm is tested on the rig that it was trained on, unless `test` says otherwise.
        main = merge({"rig": scene.rig.table()}, Scene.own_keys(resolved["test"]))
        test_scenes = {MAIN_TEST_SET: Scene.parse(main, "test.")}
        for name, changes in settings.test.sets.items():
            test_scenes[name] = Scene.parse(merge(main, changes), f"test.sets.{name}.")
        _check_calibration(condition, [scene, *test_scenes.values()])
        files = [each.file_digests() for each in (scene, *test_scenes.values())]
        for seed in range(settings.seeds):
            yield Run(
                arm=arm,
                seed=seed,
                scene=scene,
                network=condition.network,
                train=condition.train,
                calibration=condition.calibration,
                tracker=condition.tracker,
                test=test_size,
                test_scenes=test_scenes,
                files=files,
            )


def _check_calibration(condition: Condition, scenes: list[Scene]) -> None:
    """The screen must be where each scene's people can look at it."""
    if condition.network.calibration_parameters:
        Calibration().scene(scenes[0])  # validation people calibrate too
    uses_features = condition.tracker.kind != "network" and condition.calibration.points
    if uses_features or condition.calibration.applies_to(condition.network):
        for scene in scenes[1:]:
            condition.calibration.scene(scene)


def _overruled(settings: StudyFile, written: Table, preset: Table, changed: Table) -> Iterator[str]:
    for name in set(settings.presets) - {*PRESETS, settings.preset}:
        yield f"presets.{name}: not used, as this run's preset is {settings.preset}"
    for arm in set(changed.get("arms", {})) - set(written.get("arms", {})):
        yield f"arms.{arm}: the file has no such arm, so --set adds it"
    in_file, on_command_line = flatten(written), flatten(changed)
    for key, value in flatten(preset).items():
        if key not in on_command_line and in_file.get(key, value) != value:
            yield (
                f"{key}: the {settings.preset} preset's {show(value)} replaces the file's "
                f"{show(in_file[key])}; to keep yours, put it under [presets.{settings.preset}]"
            )
    for arm, own in settings.arms.items():
        for key, value in flatten(own).items():
            if on_command_line.get(key, value) != value:
                yield f"{key}: the arm {arm} keeps its own {show(value)}"
