"""Resolving each arm's settings into its training data, test sets and runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from gazerig.studies.arms import check_names
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.provenance import digests_for
from gazerig.studies.run import Run
from gazerig.studies.schema import Condition, Outline, Sources, StudyFile, Test
from gazerig.synth.camera_file import read_cameras
from gazerig.synth.digests import remembered
from gazerig.synth.scene import Scene, read_scene
from gazerig.synth.settings import InputError, Table, flatten, merge
from gazerig.train3d.config import FOR_DATASETS, Calibration, Testing
from gazerig.train3d.limits import check_test, check_training
from gazerig.train3d.recorded.identity import individuals
from gazerig.train3d.recorded.selection import Recorded

Data = Recorded | Scene


@dataclass(frozen=True)
class Plan:
    """One arm's."""

    settings: StudyFile
    data: Data
    test_data: dict[str, Data]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Table, own: Table, frames_each: int) -> Self:
        """No test person has over `frames_each` frames, unless the test's own keys say so."""
        if stray := set(own) & set(Outline.model_fields):
            raise InputError(f"{stray.pop()}: is the same for every arm; set it outside")
        table = merge(study, read_cameras(own))
        sources = Sources.parse(Sources.own_keys(table))
        if sources.dataset == "":
            raise InputError("dataset: this study needs one; add --set dataset=FOLDER")
        test = Test.parse(Test.own_keys(_section(table, "test")), "test.")
        tested = _test_keys(table, sources, table.get("test", {}), frames_each)
        defaults = merge(_scene_table(sources.scene), FOR_DATASETS if sources.dataset else {})
        settings = StudyFile.parse(merge(defaults, table, {"test": tested}))
        check_names("test.sets", [MAIN_TEST_SET, *test.sets])

        notes = []
        data: Data = Scene.parse(Scene.own_keys(settings.table()))
        if sources.dataset:
            data, unused = Recorded.of(sources.dataset, flatten(Scene.own_keys(table)))
            if idle := [key for key in unused if key in flatten(own)]:
                raise InputError(
                    f"{idle[0]}: this dataset cannot change in that, so the arm would not"
                )
            notes += [f"{key}: has no effect on a dataset" for key in unused]

        test_data: dict[str, Data] = {}
        for name, changes in {MAIN_TEST_SET: {}, **test.sets}.items():
            prefix = "test." if name == MAIN_TEST_SET else f"test.sets.{name}."
            named = Sources.parse(Sources.own_keys(changes), prefix)
            keys = merge(table.get("test", {}), changes)
            if "scene" in changes or named.dataset:
                keys["dataset"] = named.dataset
            scene_keys = {k: v for k, v in changes.items() if k not in Sources.model_fields}
            scene = Scene.parse(
                merge(_test_keys(table, sources, keys, frames_each), scene_keys), prefix
            )
            if not (folder := keys.get("dataset") or ("scene" not in keys and sources.dataset)):
                test_data[name] = scene
                continue
            written = flatten(merge({"rig": table.get("rig", {})}, Scene.own_keys(keys)))
            recorded, unused = Recorded.of(folder, written)
            if idle := [key for key in unused if key in flatten(changes)]:
                notes.append(
                    f"{prefix}{idle[0]}: has no effect on a dataset, so this test set is left out"
                )
            elif idle := [key for key in unused if f"test.{key}" in flatten(own)]:
                raise InputError(
                    f"test.{idle[0]}: this dataset cannot change in that, so the arm would not"
                )
            else:
                notes += [
                    f"test.{k}: has no effect on a dataset" for k in unused if k in flatten(keys)
                ]
                test_data[name] = recorded
        _check_trackers(settings, data, list(test_data.values()))
        _check_sizes(settings, data, list(test_data.values()))
        return cls(settings, data, test_data, tuple(notes))

    @property
    def folds(self) -> list[str | None]:
        if not self.settings.test.leave_one_out:
            return [None]
        main = self.test_data[MAIN_TEST_SET]
        folders = {getattr(data, "folder", None) for data in (self.data, main)}
        if not isinstance(main, Recorded) or len(folders) > 1 or len(self.test_data) > 1:
            raise InputError(
                "test.leave_one_out: train and test on one dataset, with no further test sets"
            )
        return sorted(individuals(main.folder).unique())

    def runs(self, arm: str, trained_on: set[str], tested_on: set[str]) -> Iterator[Run]:
        """The sets hold the whole study's datasets, so that every arm splits them alike."""
        settings = self.settings

        def split(data: Data, left_out: str | None, trains: bool) -> Data:
            if isinstance(data, Scene):
                return data
            shared = data.folder in trained_on & tested_on
            others = sorted(tested_on - {data.folder}) if trains or shared else []
            keys = {"split_seed": settings.test.seed, "shared": shared, "left_out": left_out}
            return Recorded.parse(data.table() | keys | {"tested_on": others})

        viewing = settings.viewing if settings.calibration.method == "implicit" else None
        for left_out in self.folds:
            data = split(self.data, left_out, trains=True)
            test_data = {
                name: split(d, left_out, trains=False) for name, d in self.test_data.items()
            }
            for each in (data, *test_data.values()):
                _check_dataset(each, trains=each is data)
            digests = digests_for(data, settings.network, test_data, viewing)
            for seed in range(settings.seeds):
                yield Run(
                    arm=arm,
                    seed=seed,
                    data=data,
                    network=settings.network,
                    train=settings.train,
                    calibration=settings.calibration,
                    tracker=settings.tracker,
                    viewing=viewing,
                    test=Testing.parse(Testing.own_keys(dict(settings.test))),
                    test_data=test_data,
                    files=digests["files"],
                    test_files=digests["test_files"],
                    code=digests["code"],
                )


def _section(table: Table, key: str) -> Table:
    if not isinstance(table.get(key, {}), dict):
        raise InputError(f"{key}: should be a table; set its keys, such as {key}.samples")
    return table.get(key, {})


def _test_keys(table: Table, sources: Sources, test: Table, frames_each: int) -> Table:
    """An arm is tested on the rig that it was trained on, unless `test` says otherwise."""
    scene = _scene_table(test.get("scene", sources.scene))
    people = {"frames_each": min(scene["people"]["frames_each"], frames_each)}
    return merge(scene, {"rig": table.get("rig", {}), "people": people}, Scene.own_keys(test))


def _scene_table(name: str) -> Table:
    path = Path(name)
    if path.is_absolute() and path.is_dir():
        raise InputError(f"scene: {name} is a folder; name a dataset with the key dataset")
    return _read_scene(name, path.read_bytes() if path.is_file() else b"")


@lru_cache(maxsize=64)
def _read_scene(name: str, content: bytes) -> Table:
    return Scene.from_tables(read_scene(name), prefix=f"{name}: ").table()


@remembered()
def _check_dataset(data: Data, trains: bool) -> None:
    if isinstance(data, Recorded):
        data.open().cameras  # noqa: B018
        data.targets_mm()
        data.check_trainable() if trains else data.test_rows()


def _check_sizes(condition: Condition, data: Data, tests: list[Data]) -> None:
    network = condition.network
    if condition.tracker.kind == "network":
        check_training(network, condition.train, data if isinstance(data, Scene) else None)
        for scene in (test for test in tests if isinstance(test, Scene)):
            check_test(network, condition.test.samples, scene)


def _check_trackers(condition: Condition, data: Data, tests: list[Data]) -> None:
    """The screen must be where each scene's people can look at it."""
    uses_features = condition.tracker.kind != "network"
    if uses_features and not all(isinstance(test, Scene) for test in tests):
        raise InputError(
            f"tracker.kind: the {condition.tracker.kind} is tested on scenes, not datasets"
        )
    if condition.calibration.method == "implicit" and not all(isinstance(t, Scene) for t in tests):
        raise InputError("calibration.method: a study replays viewing on scenes, not datasets")
    if condition.network.calibration_parameters and isinstance(data, Scene):
        Calibration().scene(data)  # validation people calibrate too
    if (uses_features and condition.calibration.points) or condition.calibration.applies_to(
        condition.network
    ):
        for scene in (test for test in tests if isinstance(test, Scene)):
            condition.calibration.scene(scene)
