"""Settings of the network and of its training. The defaults are the small, fast ones."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import CODE_PATH, Fraction, Number, Settings, Table, Whole, merge
from gazerig.geometry import CropSize, CropSizes
from gazerig.synth.scene import Scene

MAX_SAMPLES = 10**9
NETWORK_NAME = "the network of Lindén et al."
EXTRA_JITTER = {"train": {"jitter": 0.04}}
"""For a dataset, whose frames repeat, and for a tracker, which will meet a real detector."""
CalibrationMethod = Literal["parameters", "offset", "affine", "svr", "implicit"]
CropPixels = Annotated[Whole, Field(ge=8, le=512)]
WindowSide = Annotated[Number, Field(ge=4, le=60)]
Side = Annotated[Whole, Field(ge=1, le=30)]
Layer = tuple[
    Annotated[Whole, Field(ge=1, le=1024)],
    Annotated[Whole, Field(ge=1, le=8)],
    Annotated[Whole, Field(ge=1, le=4)],
]


def layer_sizes(
    layers: Sequence[tuple[int, int, int]], size_px: tuple[int, int], in_window: bool
) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The padding and the output's size of each plain layer, across and down.

    A crop is padded until every pixel is covered. A window is not, as its middle is what counts.
    """
    for _, kernel, stride in layers:
        cells = [1 if in_window else -(-side // stride) for side in size_px]
        across, down = (
            max(((count - 1) * stride + kernel - side + 1) // 2, 0)
            for count, side in zip(cells, size_px, strict=True)
        )
        size_px = (
            (size_px[0] + 2 * across - kernel) // stride + 1,
            (size_px[1] + 2 * down - kernel) // stride + 1,
        )
        yield (across, down), size_px


class Network(Settings):
    trunk: str = "plain"
    """`plain` (the convolutions below), the paper's `resnet18`, or your own as `module:name`."""
    model: str | None = None
    """A whole network of your own, as `module:name`."""
    eye_layers: tuple[Layer, ...] = Field(
        ((32, 8, 4), (32, 3, 1), (48, 3, 2), (96, 3, 1)), min_length=1, max_length=16
    )
    """Channels, kernel size and stride of each layer in the eyes' plain trunk."""
    face_layers: tuple[Layer, ...] = Field(
        ((16, 4, 4), (32, 3, 2), (32, 3, 2)), min_length=1, max_length=16
    )
    """The same for the face's."""
    eye_px: tuple[CropPixels, CropPixels] = (104, 64)
    """Width and height of an eye crop."""
    eye_interocular_px: Number = Field(213.0, ge=16, le=2000)
    """Distance between the eye detections at an eye crop's scale."""
    window_mm: tuple[WindowSide, WindowSide] | Literal[False] = (14.2, 11.8)
    """The part of an eye crop that the plain trunk sees: 4 to 60 mm a side, or `false` for all."""
    face_px: tuple[CropPixels, CropPixels] = (48, 12)
    """Width and height of the face crop."""
    face_interocular_px: Number = Field(20.0, ge=4, le=2000)
    """Distance between the eye detections in the face crop."""
    head_width: Whole = Field(96, ge=4, le=8192)
    """Width of the two hidden layers in each fully connected head."""
    head_batch_norm: bool = False
    """Whether the heads use batch normalisation. The trunks always do."""
    dropout: Number = Field(0.0, ge=0, lt=1)
    """Dropout rate in the heads."""
    activation: Literal["silu", "relu"] = "silu"
    """Activation of the trunks and heads."""
    small_start: bool = True
    """Whether the last layers start near zero, with the distance correction c at 1."""
    direction_over_c: bool = True
    """Whether the 2D direction is divided by c, so that c pivots the ray at the camera's plane."""
    distance_from: Literal["both", "own", "mixed"] = "own"
    """The eyes that c sees: its `own`, the paper's `both`, or in training two `mixed` frames'."""
    fixed_origin: bool = False
    """Whether the origin stays at the detection and the rough distance, as one plane requires."""
    calibration_parameters: Whole = Field(0, ge=0, le=32)
    """N, the learned parameters of each eye of each person."""

    @field_validator("trunk")
    @classmethod
    def _check_trunk(cls, trunk: str) -> str:
        if trunk not in ("plain", "resnet18") and not CODE_PATH.fullmatch(trunk):
            raise ValueError(f"{trunk!r} is unknown; use plain, resnet18, or module:name")
        return trunk

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: str | None) -> str | None:
        if model is not None and not CODE_PATH.fullmatch(model):
            raise ValueError(f"{model!r} is no import path; write module:name or file.py:name")
        return model

    @field_validator("window_mm", mode="wrap")
    @classmethod
    def _check_window(cls, given: Any, parse: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            if (window_mm := parse(given)) or given is False:  # 0 would pass for false
                return window_mm
        raise ValueError("should be [width, height], each from 4 to 60, or false")

    @field_validator("eye_layers", "face_layers")
    @classmethod
    def _check_kernels(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        if any(kernel < stride for _, kernel, stride in layers):
            raise ValueError("a kernel smaller than its stride would skip pixels; enlarge it")
        return layers

    @classmethod
    def stored(cls, table: Mapping[str, Any]) -> Self:
        """From a file that spells out every key that there was. 0.1.0 had no window."""
        return cls.model_validate({"window_mm": False, **table})

    @property
    def window_px(self) -> tuple[int, int] | None:
        """In whole strides of the first layer, and within the crop."""
        if self.trunk != "plain" or not self.window_mm:
            return None
        stride, mm_per_px = self.eye_layers[0][2], self.crop_sizes.eye.mm_per_px
        width, height = (
            stride * max(min(round(side_mm / mm_per_px / stride), crop_px // stride), 1)
            for side_mm, crop_px in zip(self.window_mm, self.eye_px, strict=True)
        )
        return width, height

    @property
    def window_fills_crop(self) -> bool:
        if not self.window_mm:
            return False
        mm_per_px = self.crop_sizes.eye.mm_per_px
        sides = zip(self.window_mm, self.eye_px, strict=True)
        return all(side_mm >= crop_px * mm_per_px for side_mm, crop_px in sides)

    @property
    def own_code(self) -> dict[str, str]:
        """The import paths that it names, by key."""
        named = {"network.trunk": self.trunk, "network.model": self.model or ""}
        return {key: path for key, path in named.items() if CODE_PATH.fullmatch(path)}

    @property
    def crop_sizes(self) -> CropSizes:
        return CropSizes(
            eye=CropSize(*self.eye_px, self.eye_interocular_px),
            face=CropSize(*self.face_px, self.face_interocular_px),
        )


class Training(Settings):
    samples: Whole = Field(120_000, ge=4, le=MAX_SAMPLES)
    """Samples seen, repeats included."""
    people: Whole = Field(MAX_SAMPLES, ge=1, le=MAX_SAMPLES)
    """Most people to train on. Once their frames are used up, they repeat in a new order."""
    validation_samples: Whole = Field(1000, ge=1, le=MAX_SAMPLES)
    """Samples of other people, on which the weights to keep are chosen."""
    validations: Whole = Field(8, ge=1, le=10_000)
    """Number of evenly spaced validations."""
    batch_size: Whole = Field(64, ge=4, le=8192)
    """Samples in a step."""
    optimiser: Literal["muon", "adam"] = "muon"
    """`muon` orthogonalises the hidden layers' updates, and leaves the rest to Adam."""
    learning_rate: Number = Field(4e-3, gt=0, le=1)
    """Peak learning rate. `muon` gives convolutions 4 times it, and very wide layers a fifth."""
    schedule: Literal["warm-up-decay", "constant"] = "warm-up-decay"
    """`warm-up-decay` rises for 5% of the steps, then falls linearly to zero."""
    weight_decay: Number = Field(0.05, ge=0, le=1)
    """Decay of the weight matrices, decoupled as in AdamW."""
    calibration_learning_rate: Number = Field(0.03, gt=0, le=1)
    """Learning rate of the personal parameters, each of which is seldom in a batch."""
    jitter: Number = Field(0.0, ge=0, le=0.2)
    """Radius of the extra detection jitter in training, as a share of the interocular distance."""
    hinge_weight: Number = Field(1.0, ge=0)
    """Loss per mm that the 2D origin lies outside its crop, or the distance beyond ±40%."""
    iris_fraction: Fraction = 0.0
    """Share of the training set that has iris centres marked in the image."""
    iris_weight: Number = Field(1.0, ge=0)
    """Loss per mm between the 2D origin and the iris centre, averaged over labelled samples."""
    origin_weight: Number = Field(0.0, ge=0)
    """Loss per mm from the true 3D origin. No real collection has that label; the floor uses it."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` uses a CUDA GPU if there is one."""
    threads: Whole | None = Field(None, ge=1, le=1024)
    """CPU threads, which change the last digits. Unset: one, but all to `train` a `resnet18`."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the trunks in training. `auto` is bfloat16 where the hardware has it."""
    compile: bool | None = None
    """Whether `torch.compile` builds the trunks. Unset: only the paper's, and only on a GPU."""

    def set_size(self, scene: Scene) -> int:
        return min(self.samples, self.people * scene.people.frames_each)

    def set_people(self, scene: Scene) -> int:
        return -(-self.set_size(scene) // scene.people.frames_each)


def _lattice(*shares: float) -> list[list[float]]:
    return [[across, down] for down in shares for across in shares]


CALIBRATION_POINTS = {
    1: _lattice(0.5),
    4: _lattice(0.1, 0.9),
    5: _lattice(0.1, 0.9) + _lattice(0.5),
    9: _lattice(0.1, 0.5, 0.9),
    13: _lattice(0.1, 0.5, 0.9) + _lattice(0.3, 0.7),
}


class Calibration(Settings):
    """What each test person does before the test."""

    method: CalibrationMethod = "parameters"
    """Fit the `parameters`, or do so by `implicit` viewing; or add `offset`, `affine` or `svr`."""
    points: Annotated[Whole, Field(ge=0, le=1000)] | tuple[Side, Side] = 9
    """Targets on the screen: `[columns, rows]`, or a number, such as 0, 1, 5, 9, 13 or 20."""
    frames_each: Whole = Field(5, ge=1, le=100)
    """Frames of each target."""

    @property
    def targets(self) -> int:
        return self.points if isinstance(self.points, int) else math.prod(self.points)

    @property
    def frames(self) -> int:
        return self.targets * self.frames_each

    def scene[S: Scene](self, test: S, conditions: Mapping[str, Any] = {}) -> S:
        """The same people, in new poses, looking at the calibration targets."""
        targets = {"layout": "screen", "depths_mm": [0], "shared": True}
        if not conditions.get("targets", {}).get("points"):
            targets |= self._places()
        people = {"frames_each": self.frames, "recording": test.people.recording + 1}
        still = {"targets": targets, "people": people, "sequence": {"frame_rate_hz": 0}}
        return test.changed(merge(still, conditions))

    def _places(self) -> Table:
        """A number is the squarest lattice of so many, unless it has a pattern of its own."""
        if self.points in CALIBRATION_POINTS:
            return {"points": CALIBRATION_POINTS[self.targets]}
        count = self.targets
        rows = max(n for n in range(1, math.isqrt(count) + 1) if count % n == 0)
        if isinstance(self.points, int) and count > 4 * rows**2:
            raise InputError(
                f"{count} targets make no lattice near a square",
                key="points",
                fix="give [columns, rows]",
            )
        lattice = self.points if isinstance(self.points, tuple) else (count // rows, rows)
        return {"lattice": lattice, "scatter": False, "points": []}


class Testing(Settings):
    samples: Whole = Field(4000, ge=1, le=1_000_000)
    """Samples in each test set. A dataset with more gives a random part."""
    seed: Whole = Field(0, ge=0, lt=2**63)
    """Picks the test people, who are the same for every arm and training seed."""
    by_person: bool = False
    """Whether each person counts equally in a mean, rather than each frame."""
    leave_one_out: bool = False
    """For a dataset: whether each person is tested in turn, on a network trained on the rest."""
    held_targets: Whole = Field(13, ge=0, le=1000)
    """For a dataset: each person's first targets, up to half, which calibrate and never test."""
    held_images: Whole = Field(0, ge=0, le=100_000)
    """In place of that: a number of frames drawn at random, which all calibrate."""
