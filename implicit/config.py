"""Settings of calibration without targets, in a study."""

from typing import Literal

from pydantic import Field

from gazerig.common.settings import Number, Settings, Whole

Objective = Literal["likelihood", "kl", "posterior"]
TRAINED_MAPS = ("resnet", "patch")
OBSERVERS = "observers"


class Viewing(Settings):
    """What each test person does when `calibration.method` is `implicit`."""

    folder: str | None = None
    """Pictures and real scanpaths to replay. Unset, both are generated."""
    px_per_deg: Number | None = Field(None, ge=1, le=1000)
    """The scale at which they were viewed. Unset, that of OSIE or MIT1003."""
    maps: str = "resnet"
    """`resnet`, `patch`, `gbvs`, `spectral`, `centre`, `observers`, a model or a map folder."""
    weights_file: str | None = None
    """ResNet-18 weights for `resnet` to start from, in place of the hub's."""
    objective: Objective = "likelihood"
    """`likelihood`, the paper's `kl`, or for the eye model a `posterior` over kappa alone."""
    population: bool = True
    """Whether the regression starts from other people's coefficients, or from moments alone."""
    images: Whole = Field(10, ge=1, le=100)
    """Pictures that each person views."""
    frames_each: Whole = Field(30, ge=1, le=100)
    """Frames recorded of each picture."""
    frames: Whole | None = Field(None, ge=1)
    """Use only the first so many frames."""
