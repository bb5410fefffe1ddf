"""The keys of a study file."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import Number, Settings, Table, Whole, flatten
from gazerig.implicit.config import Viewing
from gazerig.studies.metrics import METRICS, base_metric
from gazerig.synth.scene import Scene
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import Calibration, Network, Testing, Training

MAX_RUNS = 10_000


def _metric(name: str) -> str:
    if base_metric(name) not in METRICS:
        raise ValueError(f"{name!r} is no metric; use one of: {', '.join(METRICS)}")
    return name


MetricName = Annotated[str, AfterValidator(_metric)]


class Question(Settings):
    ask: str
    """A question to which the answer is yes if `arm` does better."""
    arm: str
    """The arm that is expected to do better."""
    against: str
    """The arm that it is compared with."""
    metrics: tuple[MetricName, ...] = Field(min_length=1)
    """The first decides the answer. The others are quoted too."""
    smallest_effect: Annotated[Number, Field(gt=0)] | None = None
    """The least fall in the first metric, in its unit, that is worth paying for."""
    paper: str = ""
    """What earlier work found, shown beside the answer."""


class PublishedRow(Settings):
    method: str
    value: Number
    arm: str = ""


class Published(Settings):
    title: str
    """Heading of the table."""
    metric: MetricName = "angle_error_deg"
    """What the figures are."""
    rows: tuple[PublishedRow, ...]
    """Each has a `method` and its `value`, and perhaps the `arm` to show beside it."""


class Test(Testing):
    scene: str | None = None
    """The scene that the test starts from, if not the training's."""
    dataset: str | None = None
    """A dataset's folder to test on."""
    sets: dict[str, Table] = Field(default_factory=dict)
    """Further test sets by name, each with scene keys, `calibration`, `scene` or `dataset`."""


class Recipe(Settings):
    network: Network = Network()
    train: Training = Training()


class Trainable(Scene, Recipe):
    """All that `gazerig train` takes."""


class TestKeys(Scene, Test):
    """All that `test` takes."""


class Sources(Settings):
    scene: str = "supplement"
    """A built-in scene, or a scene file. Paths start from the study file's folder."""
    dataset: str | None = None
    """A dataset's folder, to train and test on in place of the scene."""


class Condition(Trainable, Sources):
    """All that an arm may set."""

    calibration: Calibration = Calibration()
    tracker: TrackerKind = TrackerKind()
    viewing: Viewing = Viewing()
    test: TestKeys = TestKeys()

    @model_validator(mode="after")
    def _check_tracker(self) -> Self:
        if self.tracker.uses_features and not (
            self.rig.has_glints and self.rig.spectrum == "infrared"
        ):
            raise InputError(
                f"the {self.tracker.name} needs glints, in infrared",
                key="tracker.kind",
                fix="set rig.glints, rig.spectrum and rig.room_light",
            )
        if not self.tracker.model:  # planning checks that against the file's own network
            self.tracker.check(self.network, self.calibration, self.viewing)
        return self


def _dotted(table: Any) -> Any:
    return flatten(table) if isinstance(table, dict) else table


class Outline(Settings):
    """The keys that are the same for every arm."""

    title: str = "Gaze study"
    """Heading of the report."""
    preset: str = "quick"
    """The preset to use when the command names none."""
    seeds: Whole = Field(1, ge=1, le=MAX_RUNS)
    """Runs of each arm, with other training people and starting weights."""
    arms: dict[str, Table] = Field(default_factory=dict)
    """Arms by name, each a table of its own settings."""
    vary: Annotated[Table, BeforeValidator(_dotted)] = Field(default_factory=dict)
    """Factors: a list of values for each key. Every arm is run with every combination."""
    sweep: str = ""
    """For named arms that differ in one key: that key, to plot the errors against."""
    questions: tuple[Question, ...] = ()
    """Comparisons that the report answers in words."""
    origins: bool = True
    """Whether the report covers where rays start. Its floor takes one more training."""
    published: tuple[Published, ...] = ()
    """Tables of earlier work's figures, shown beside the results."""
    presets: dict[str, Table] = Field(default_factory=dict)
    """This study's changes to each preset, or presets of its own."""


class StudyFile(Condition, Outline):
    """Every key of a study."""
