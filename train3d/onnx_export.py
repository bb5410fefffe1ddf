"""Exporting a network to ONNX, from normalised crops to rays."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gazerig import __version__
from gazerig.common.errors import InputError
from gazerig.common.folders import check_replaceable, write_whole
from gazerig.geometry import View, angle_between_deg
from gazerig.synth import Scene
from gazerig.train3d.network import GazeNetwork, Inputs
from gazerig.train3d.sources.scene_frames import SceneSource

STAMP = "gazerig export"
INPUTS = ["eyes", "face", "view_from_cam", "focal_px", "rough_distance_mm", "calibration"]
OUTPUTS = ["origin_mm", "direction"]
TOLERANCE_MM, TOLERANCE_DEG = 0.05, 0.01


class _Flat(nn.Module):
    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        eyes: Tensor,
        face: Tensor,
        view_from_cam: Tensor,
        focal_px: Tensor,
        rough_distance_mm: Tensor,
        calibration: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        inputs = Inputs(eyes, face, View(view_from_cam, focal_px), rough_distance_mm)
        rays = self.network(inputs, calibration).rays
        return rays.origin_mm, rays.direction


def export_onnx(network: GazeNetwork, path: str | Path) -> tuple[float, float]:
    """Write the file only if it agrees with torch. Returns the worst gaps, in mm and degrees."""
    check_replaceable(Path(path), ".onnx", STAMP)
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError('export needs the onnx extra: in the checkout, run pip install ".[onnx]"')
    import onnxruntime

    flat, example = _Flat(network).eval(), _example(network, range(3))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it asks for torchvision
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            flat,
            tuple(example.values()),
            input_names=list(example),
            output_names=OUTPUTS,
            dynamic_shapes=[{0: batch}] * len(example),
            verbose=False,
        )
    model = program.model_proto  # type: ignore[union-attr]
    model.producer_name, model.producer_version = STAMP, __version__
    model.metadata_props.add(key="network", value=network.config.model_dump_json())
    model.metadata_props.add(key="mean_calibration", value=str(network.mean_calibration.tolist()))
    content = model.SerializeToString()

    check = _example(network, range(3, 11))  # other frames, and another batch size
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    origin_mm, direction = session.run(OUTPUTS, {name: t.numpy() for name, t in check.items()})
    expected_mm, expected = (tensor.detach().numpy() for tensor in flat(**check))
    gaps = (
        float(np.abs(origin_mm - expected_mm).max()),
        float(angle_between_deg(direction, expected).max()),
    )
    if not (gaps[0] < TOLERANCE_MM and gaps[1] < TOLERANCE_DEG):
        raise InputError(
            f"the ONNX model is {gaps[0]:.2g} mm and {gaps[1]:.2g}° off torch; nothing was written"
        )
    write_whole(Path(path), content)
    return gaps


def _example(network: GazeNetwork, indices: range) -> dict[str, Tensor]:
    source = SceneSource(Scene.load("nir"), network.config.crop_sizes, torch.device("cpu"))
    inputs, _ = source.render(np.array(indices))
    views, mean = inputs.eye_views, network.mean_calibration
    calibration = mean + torch.randn(
        len(indices), *mean.shape, generator=torch.Generator().manual_seed(0)
    )
    tensors = (
        inputs.eyes,
        inputs.face,
        views.view_from_cam,
        views.focal_px,
        inputs.rough_distance_mm,
        calibration,
    )
    return {name: tensor for name, tensor in zip(INPUTS, tensors, strict=True) if tensor.numel()}
