"""Resolving each arm's settings into its training data, test sets and runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from gazerig.common.digests import remembered
from gazerig.common.errors import InputError
from gazerig.common.settings import Table, flatten, merge
from gazerig.implicit.config import Viewing
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.arms import check_names
from gazerig.studies.plan.own_parts import check_testable, model_notes, with_own_parts
from gazerig.studies.plan.provenance import digests_for
from gazerig.studies.plan.run import PASSING, Data, Run
from gazerig.studies.plan.schema import Outline, Sources, StudyFile, Test
from gazerig.synth import Scene
from gazerig.synth.scene import read_scene
from gazerig.synth.scene.camera_file import read_cameras
from gazerig.synth.scene.population import EYE_KEYS
from gazerig.synth.scene.sections import Targets
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import EXTRA_JITTER, Calibration, Testing
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.identity import individuals
from gazerig.train3d.sources.scenes import Rendered
from gazerig.train3d.training.limits import check_test, check_training


@dataclass(frozen=True)
class Plan:
    """One arm's."""

    settings: StudyFile
    data: Data
    test_data: dict[str, Data]
    calibration_keys: dict[str, Table]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Table, own: Table, frames_each: int) -> Self:
        """No test person has over `frames_each` frames, unless the test's own keys say so."""
        if stray := set(own) & set(Outline.model_fields):
            raise InputError("is the same for every arm; set it outside", key=stray.pop())
        table = merge(study, read_cameras(own))
        sources = Sources.parse(Sources.own_keys(table))
        if sources.dataset == "":
            raise InputError("this study needs one; add --set dataset=FOLDER", key="dataset")
        test = Test.parse(Test.own_keys(_section(table, "test")), "test.")
        tested = _test_keys(table, sources, table.get("test", {}), frames_each)
        defaults = merge(_scene_table(sources.scene), EXTRA_JITTER if sources.dataset else {})
        place = Scene.own_keys(calibration := _section(table, "calibration"))
        steps = {"calibration": _steps(calibration)}
        settings = with_own_parts(StudyFile.parse(merge(defaults, table, {"test": tested}) | steps))
        check_names("test.sets", [MAIN_TEST_SET, *test.sets])

        notes, is_lit = list[str](), settings.tracker.uses_features
        data: Data = Rendered.parse(Scene.own_keys(settings.table()))
        if sources.dataset:
            data, unused = Recorded.of(sources.dataset, flatten(Scene.own_keys(table)))
            notes += _unused(unused, own)

        test_data, places = dict[str, Data](), dict[str, Table]()
        for name, given in {MAIN_TEST_SET: {}, **test.sets}.items():
            prefix = "test." if name == MAIN_TEST_SET else f"test.sets.{name}."
            changes = {key: value for key, value in given.items() if key != "calibration"}
            named = Sources.parse(Sources.own_keys(changes), prefix)
            keys = merge(table.get("test", {}), changes)
            if "scene" in changes or named.dataset:
                keys["dataset"] = named.dataset
            scene_keys = {k: v for k, v in changes.items() if k not in Sources.model_fields}
            scene_keys = merge(_test_keys(table, sources, keys, frames_each), scene_keys)
            scene = Rendered.parse(scene_keys, prefix)
            where = merge(place, _own_place(given, prefix))
            if not (folder := keys.get("dataset") or ("scene" not in keys and sources.dataset)):
                test_data[name], places[name] = scene, where
                continue
            written = flatten(merge({"rig": table.get("rig", {})}, Scene.own_keys(keys)))
            recorded, unused = Recorded.of(folder, written, is_lit)
            if idle := [key for key in unused if key in flatten(changes)]:
                notes.append(
                    f"{prefix}{idle[0]}: has no effect on a dataset, so this test set is left out"
                )
                continue
            notes += _unused([f"test.{key}" for key in unused if key in flatten(keys)], own)
            notes += _unused(list(flatten(where, "calibration.")), own)
            test_data[name], places[name] = recorded, {}
        notes += model_notes(settings.tracker, test_data.values())
        return cls(settings, data, test_data, places, tuple(notes)).checked()

    def checked(self) -> Self:
        settings, network = self.settings, self.settings.network
        scenes = [data for data in self.test_data.values() if isinstance(data, Scene)]
        if settings.calibration.method == "implicit" and len(scenes) < len(self.test_data):
            problem = "a study replays viewing on scenes, not datasets"
            raise InputError(problem, key="calibration.method")
        if settings.tracker.trains:
            scene = self.data if isinstance(self.data, Scene) else None
            check_training(network, settings.train, scene)
            if scene and network.calibration_parameters:
                Calibration().scene(scene)  # validation people calibrate too
        for scene in scenes if settings.tracker.is_network else ():
            check_test(network, settings.test.samples, scene)
        for key in (key for keys in self.calibration_keys.values() for key in flatten(keys)):
            section, _, name = key.partition(".")
            if section == "people" and name not in PASSING:
                problem = "cannot be set here, as the same people calibrate"
                raise InputError(problem, key=f"calibration.{key}")
        run = self.run("", 0, self.data, self.test_data, {"files": {}, "test_files": {}})
        for name, keys in self.calibration_keys.items():
            try:
                run.calibrated_in(name)  # the screen must be where the people can look at it
            except InputError as error:
                is_place = keys or error.key in Calibration.model_fields
                raise error.under("calibration." if is_place else "") from None
        return self

    @property
    def folds(self) -> list[str | None]:
        if not self.settings.test.leave_one_out:
            return [None]
        folders = {data.folder for data in (self.data, *self.test_data.values())}
        if len(folders) > 1 or len(self.test_data) > 1 or not (folder := folders.pop()):
            problem = "train and test on one dataset, with no further test sets"
            raise InputError(problem, key="test.leave_one_out")
        return sorted(individuals(folder).unique())

    def runs(self, arm: str, trained_on: set[str], tested_on: set[str]) -> Iterator[Run]:
        """The sets hold the whole study's datasets, so that every arm splits them alike."""
        settings, tracker = self.settings, self.settings.tracker

        def split(data: Data, left_out: str | None, trains: bool) -> Data:
            if isinstance(data, Scene):
                return data
            shared = data.folder in trained_on & tested_on
            others = sorted(tested_on - {data.folder}) if trains or shared else []
            keys = {"split_seed": settings.test.seed, "shared": shared, "left_out": left_out}
            data = Recorded.parse(data.table() | keys | {"tested_on": others})
            _check_dataset(data, tracker, trains)
            return data

        for left_out in self.folds:
            data = self.data.model_copy(update={"left_out": left_out} if left_out else {})
            data = split(data, left_out, trains=True) if tracker.trains else data
            test_data = {name: split(d, left_out, False) for name, d in self.test_data.items()}
            digests = digests_for(data, settings.network, tracker, test_data, self.viewing)
            for seed in range(settings.seeds):
                yield self.run(arm, seed, data, test_data, digests)

    def run(
        self, arm: str, seed: int, data: Data, test_data: dict[str, Data], digests: Table
    ) -> Run:
        return Run(
            arm=arm,
            seed=seed,
            data=data,
            network=self.settings.network,
            train=self.settings.train,
            calibration=self.settings.calibration,
            tracker=self.settings.tracker,
            viewing=self.viewing,
            test=Testing.parse(Testing.own_keys(dict(self.settings.test))),
            test_data=test_data,
            calibration_keys=self.calibration_keys,
            **digests,
        )

    @property
    def viewing(self) -> Viewing | None:
        return self.settings.viewing if self.settings.calibration.method == "implicit" else None


def _section(table: Table, key: str, prefix: str = "") -> Table:
    if not isinstance(table.get(key, {}), dict):
        example = {"test": "samples", "targets": "points"}.get(key, "head.distance_mm")
        raise InputError(
            f"should be a table; set its keys, such as {key}.{example}", key=prefix + key
        )
    return table.get(key, {})


def _steps(calibration: Table) -> Table:
    """Without its scene keys, whose targets say how many points there are."""
    steps = {key: value for key, value in calibration.items() if key not in Scene.model_fields}
    given = _section(calibration, "targets", "calibration.")
    targets = Targets.parse(given, "calibration.targets.")
    if targets.points or "lattice" in given:
        steps["points"] = len(targets.points) or targets.lattice
    return steps


def _own_place(test_set: Table, prefix: str) -> Table:
    place = _section(test_set, "calibration", prefix)
    for key in flatten(place):
        counts = key in ("targets.points", "targets.lattice")
        if counts or key.partition(".")[0] not in Scene.model_fields:
            problem = "a test set changes only the conditions, such as calibration.head.distance_mm"
            raise InputError(problem, key=f"{prefix}calibration.{key}")
    return place


def _unused(keys: list[str], own: Table) -> list[str]:
    for key in (key for key in keys if key in flatten(own)):
        raise InputError("this dataset cannot change in that, so the arm would not", key=key)
    return [f"{key}: has no effect on a dataset" for key in keys]


def _test_keys(table: Table, sources: Sources, test: Table, frames_each: int) -> Table:
    """An arm is tested with its training's rig and kind of eyes, unless `test` says otherwise."""
    scene = _scene_table(test.get("scene", sources.scene))
    people = {"frames_each": min(scene["people"]["frames_each"], frames_each)}
    if "eyes" not in eye_keys(test):
        people |= eye_keys(table)
    return merge(scene, {"rig": table.get("rig", {}), "people": people}, Scene.own_keys(test))


def eye_keys(table: Table) -> Table:
    """Those of its `people` that say how imperfect the eyes are."""
    people = table.get("people")
    return {k: v for k, v in people.items() if k in EYE_KEYS} if isinstance(people, dict) else {}


def _scene_table(name: str) -> Table:
    path = Path(name)
    if path.is_absolute() and path.is_dir():
        raise InputError(f"{name} is a folder; name a dataset with the key dataset", key="scene")
    return _read_scene(name, path.read_bytes() if path.is_file() else b"")


@lru_cache(maxsize=64)
def _read_scene(name: str, content: bytes) -> Table:
    return Scene.from_tables(read_scene(name), prefix=f"{name}: ").table()


@remembered()
def _check_dataset(data: Recorded, tracker: TrackerKind, trains: bool) -> None:
    data.open().cameras  # noqa: B018
    data.targets_mm()
    data.check_trainable() if trains else check_testable(data, tracker)
