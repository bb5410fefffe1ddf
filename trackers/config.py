"""Which tracker an arm uses, and what the rest of a study must know of it. No torch."""

from pathlib import PurePath
from typing import Literal, NamedTuple, Self

from pydantic import field_validator, model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import CODE_PATH, Settings
from gazerig.implicit.config import Viewing
from gazerig.train3d.config import Calibration, Network


class Traits(NamedTuple):
    reads: Literal["crops", "features", "frames"]
    methods: tuple[str, ...]
    """The values of `calibration.method` that it takes."""
    is_polynomial: bool = False


KINDS = {
    "network": Traits("crops", ("parameters", "implicit", "offset", "affine", "svr")),
    "regression": Traits("features", ("parameters", "implicit"), is_polynomial=True),
    "eye-model": Traits("features", ("parameters", "implicit")),
}
PREDICTIONS = "predictions"
"""The kind of an arm that `gazerig evaluate` scored."""
OWN = Traits("frames", ("parameters",))


class TrackerKind(Settings):
    kind: str = "network"
    """The `network`; the pupil-glint `regression` or `eye-model`; or your own, as `module:name`."""
    model: str | None = None
    """A trained network's file or folder, to test without training."""
    features: Literal["exact", "measured"] = "exact"
    """For a pupil-glint tracker: the true points, or ones `measured` in the frames."""
    degree: Literal[1, 2] = 1
    """Of the regression's polynomial."""

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in (*KINDS, PREDICTIONS) and not CODE_PATH.fullmatch(kind):
            raise ValueError(f"{kind!r} is unknown; use {', '.join(KINDS)}, or module:name")
        return kind

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model and not self.is_network:
            raise InputError(f"holds a network, and tracker.kind is {self.name}", key="model")
        return self

    @property
    def traits(self) -> Traits:
        return KINDS.get(self.kind, OWN)

    @property
    def name(self) -> str:
        return PurePath(self.kind).name

    @property
    def is_network(self) -> bool:
        return self.traits.reads == "crops"

    @property
    def uses_features(self) -> bool:
        return self.traits.reads == "features"

    @property
    def is_given_points(self) -> bool:
        return self.uses_features and self.features == "exact"

    @property
    def trains(self) -> bool:
        return self.is_network and not self.model

    @property
    def own_code(self) -> dict[str, str]:
        return {"tracker.kind": self.kind} if CODE_PATH.fullmatch(self.kind) else {}

    def check(self, network: Network, calibration: Calibration, viewing: Viewing) -> None:
        """That it can be calibrated so."""
        traits, needed = self.traits, {1: 4, 2: 9}[self.degree]
        if self.kind == PREDICTIONS:
            raise InputError("files of predictions are for gazerig evaluate", key="tracker.kind")
        if calibration.method not in traits.methods:
            problem = f"the {self.name} takes {' or '.join(traits.methods)}"
            raise InputError(problem, key="calibration.method")
        if traits.is_polynomial and 0 < calibration.targets < needed:
            raise InputError(
                f"this regression needs 0, or {needed} or more", key="calibration.points"
            )
        if calibration.method != "implicit":
            return
        if self.is_network and not network.calibration_parameters:
            raise InputError(
                "viewing needs some to fit; use 3", key="network.calibration_parameters"
            )
        if traits.is_polynomial and self.degree > 1:
            raise InputError("viewing fits only the affine regression; use 1", key="tracker.degree")
        if viewing.objective == "posterior" and self.kind != "eye-model":
            raise InputError("the posterior is over the eye model's kappa", key="viewing.objective")
