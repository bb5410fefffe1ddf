"""The keys of a study file."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gazerig.studies.metrics import MAIN_TEST_SET, METRICS
from gazerig.synth.scene import Scene
from gazerig.synth.settings import KeyedError, Settings, Table, Whole, flatten
from gazerig.train3d.config import Calibration, Network, TrackerKind, Training

MAX_RUNS = 10_000


def _metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"{name!r} is no metric; use one of: {', '.join(METRICS)}, with no suffix")
    return name


class Question(Settings):
    ask: str
    """A question to which the answer is yes if `arm` does better."""
    arm: str
    """The arm that is expected to do better."""
    against: str
    """The arm that it is compared with."""
    metrics: tuple[Annotated[str, AfterValidator(_metric)], ...] = Field(min_length=1)
    """The first decides the answer, on the main test set. The others are quoted too."""
    paper: str = ""
    """What earlier work found, shown beside the answer."""


class TestSize(Settings):
    samples: Whole = Field(4000, ge=1, le=1_000_000)
    """Samples in each test set."""
    seed: Whole = Field(0, ge=0, lt=2**63)
    """Picks the test people, who are the same for every arm and training seed."""


class Test(Scene, TestSize):
    sets: dict[str, Table] = Field(default_factory=dict)
    """Further test sets by name, each a table of changes to the main one's scene."""


class Recipe(Settings):
    network: Network = Network()
    train: Training = Training()


class Trainable(Scene, Recipe):
    """All that `gazerig train` takes."""


class Condition(Trainable):
    """All that an arm may set."""

    calibration: Calibration = Calibration()
    tracker: TrackerKind = TrackerKind()

    @model_validator(mode="after")
    def _check_tracker(self) -> Self:
        kind, needed = self.tracker.kind, {1: 4, 2: 9}[self.tracker.degree]
        if kind != "network" and not (self.rig.glints and self.rig.spectrum == "infrared"):
            raise KeyedError(
                "tracker.kind",
                f"the {kind} needs glints, in infrared; set rig.glints and rig.spectrum",
            )
        if kind == "regression" and self.calibration.points < needed:
            raise KeyedError("calibration.points", f"this regression needs {needed} or more")
        return self


class Outline(Settings):
    """The keys of a study that are not a scene's, a network's or a training's."""

    title: str = "Gaze study"
    """Heading of the report."""
    scene: str = "supplement"
    """A built-in scene, or the path of a scene file from the study file's folder."""
    preset: str = "quick"
    """The preset to use when the command names none."""
    seeds: Whole = Field(1, ge=1, le=MAX_RUNS)
    """Runs of each arm, with other training people and starting weights."""
    arms: dict[str, Table] = Field(default_factory=dict)
    """Arms by name, each a table of scene, `network`, `train`, `calibration` or `tracker` keys."""
    questions: tuple[Question, ...] = ()
    """Comparisons that the report answers in words."""
    figures: tuple[Literal["errors", "distances", "rays", "parameters"], ...] = (
        "errors",
        "distances",
        "rays",
    )
    """Which to draw, of `errors`, `distances`, `rays` and `parameters`."""
    sweep: str = ""
    """A number key that the arms differ in. The angle error is then plotted against it."""
    presets: dict[str, Table] = Field(default_factory=dict)
    """This study's changes to each preset, or presets of its own."""


class StudyFile(Condition, Outline):
    test: Test = Test()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not self.arms:
            raise ValueError("arms: a study needs at least one; add a table such as [arms.base]")
        if len(self.arms) * self.seeds > MAX_RUNS:
            raise ValueError(f"seeds: a study has at most {MAX_RUNS:,} runs; use fewer")
        _check_file_names("arms", self.arms)
        _check_file_names("test.sets", [MAIN_TEST_SET, *self.test.sets])
        if self.sweep and type(flatten(self.table()).get(self.sweep)) not in (int, float):
            raise ValueError(f"sweep: {self.sweep!r} is not a number's key, such as train.people")
        for question in self.questions:
            if question.arm == question.against:
                raise ValueError(
                    f"questions: {question.arm!r} is compared with itself; name two arms"
                )
            for arm in {question.arm, question.against} - set(self.arms):
                raise ValueError(
                    f"questions: {arm!r} is no arm; use one of: {', '.join(self.arms)}"
                )
        return self


def _check_file_names(key: str, names: Iterable[str]) -> None:
    """These names become paths and spreadsheet cells."""
    taken = set()
    for name in names:
        if not re.fullmatch(r"\w[\w.+ %-]{0,59}", name):
            raise ValueError(
                f"{key}: {name!r} cannot be a name; use up to 60 letters, digits, spaces and "
                "_ . + % -, starting with a letter or digit"
            )
        if name.casefold() in taken:
            raise ValueError(f"{key}: the name {name!r} is taken, whatever its case; use another")
        taken.add(name.casefold())
