"""Networks that predict where people look. Each takes a whole picture, at 12 pixels a degree."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from gazerig.common.errors import InputError
from gazerig.implicit.maps.grids import centre_density
from gazerig.train3d.trunks import resnet18

PX_PER_DEG, SIZE_MULTIPLE = 12, 16
HUB_WEIGHTS = "timm/resnet18.a1_in1k"
IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH_PX, PATCH_STRIDE = 100, 16
CENTRE_WEIGHT = 0.1
"""The paper's λ, which it does not state."""


class FixationNetwork(nn.Module):
    kind: str
    epochs: int
    learning_rate: float

    def weights(self, output: Tensor) -> Tensor:
        """The map, up to a factor."""
        raise NotImplementedError

    def loss(self, output: Tensor, density: Tensor) -> Tensor:
        raise NotImplementedError

    def parameter_groups(self) -> list[dict]:
        return [{"params": list(self.parameters())}]


class ResNetMaps(FixationNetwork):
    """ResNet-18 from ImageNet. Its last two stages are tuned, and three are read out."""

    kind, epochs, learning_rate = "resnet", 5, 1e-3
    WIDTH = 48

    def __init__(self) -> None:
        super().__init__()
        self.trunk = resnet18(nn.ReLU, colours=3).requires_grad_(False)
        self.tuned = [stage.requires_grad_() for stage in list(self.trunk)[-2:]]
        self.taps = nn.ModuleList(
            nn.Conv2d(channels, self.WIDTH, 1) for channels in (128, 256, 512)
        )
        self.readout = nn.Sequential(
            nn.Conv2d(self.WIDTH + 2, self.WIDTH, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(self.WIDTH, self.WIDTH // 2, 3, padding=2, dilation=2),
            nn.SiLU(),
            nn.Conv2d(self.WIDTH // 2, 1, 3, padding=1),
        )

    def load_trunk(self, weights_file: str | Path | None) -> None:
        """With timm's or torchvision's names for the weights."""
        if weights_file is None:
            from huggingface_hub import hf_hub_download

            try:
                weights_file = hf_hub_download(HUB_WEIGHTS, "model.safetensors")
            except Exception as error:  # the hub's client raises many kinds
                raise InputError(
                    f"{HUB_WEIGHTS} cannot be downloaded ({type(error).__name__}); name a copy of "
                    "its model.safetensors with --weights or viewing.weights_file"
                ) from None
        try:
            weights = {k: v for k, v in load_file(weights_file).items() if not k.startswith("fc.")}
            self.trunk.load_state_dict(weights)
        except (OSError, SafetensorError, RuntimeError):
            raise InputError(
                f"{weights_file}: not a safetensors file of ResNet-18's weights"
            ) from None

    def forward(self, images: Tensor) -> Tensor:
        """Log density, at an eighth of the size."""
        self.trunk.eval()  # one picture at a time is too few for batch statistics
        features, stages = _standardise(images), []
        for stage in self.trunk:
            stages.append(features := stage(features))
        size = stages[-3].shape[2:]
        tapped = sum(
            functional.interpolate(tap(stage), size, mode="bilinear")
            for tap, stage in zip(self.taps, stages[-3:], strict=True)
        )
        assert isinstance(tapped, Tensor)
        joined = torch.cat([functional.silu(tapped), _positions(tapped) ** 2], dim=1)
        logits = self.readout(joined).float()
        return logits.flatten(1).log_softmax(dim=1).view_as(logits[:, 0])

    def weights(self, output: Tensor) -> Tensor:
        return output.exp()

    def loss(self, output: Tensor, density: Tensor) -> Tensor:
        return -(density * output).sum(dim=(1, 2)).mean()

    def parameter_groups(self) -> list[dict]:
        tuned = [weight for stage in self.tuned for weight in stage.parameters()]
        new = [*self.taps.parameters(), *self.readout.parameters()]
        return [{"params": new}, {"params": tuned, "lr": 0.3 * self.learning_rate}]


class PatchMaps(FixationNetwork):
    """The paper's regression from a 100×100 patch, run on every patch of a picture at once.

    No layer pads, so each output is exactly that of its patch alone. A patch cannot know where it
    is, so the dense layers are told: otherwise equation 1 could not teach a centre prior.
    """

    kind, epochs, learning_rate = "patch", 6, 1e-3

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, outputs, kernel, stride in ((3, 24, 6, 2), (24, 48, 5, 1), (48, 64, 3, 1)):
            self.blocks.append(nn.Conv2d(inputs, outputs, kernel, stride))
            self.blocks.extend([nn.ReLU(), nn.MaxPool2d(2), _ResponseNorm()])
        self.dense, self.place = nn.Conv2d(64, 128, 4), nn.Conv2d(2, 128, 1)
        self.last = nn.Sequential(nn.ReLU(), nn.Dropout(0.25), nn.Conv2d(128, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        margin_px = (PATCH_PX - PATCH_STRIDE) // 2
        features = self.patches(functional.pad(_standardise(images), [margin_px] * 4))
        return self.last(features + self.place(_positions(features) ** 2)).float()[:, 0]

    def patches(self, standardised: Tensor) -> Tensor:
        return self.dense(self.blocks(standardised))

    def weights(self, output: Tensor) -> Tensor:
        return output

    def loss(self, output: Tensor, density: Tensor) -> Tensor:
        """Equation 1, with both maps scaled to a peak of 1."""
        prior = output.new_tensor(centre_density((output.shape[2], output.shape[1])))
        apart = (output - density / density.amax(dim=(1, 2), keepdim=True)) ** 2
        return (apart + CENTRE_WEIGHT * (output - prior / prior.max()) ** 2).mean() / 2


class _ResponseNorm(nn.Module):
    """Local response normalisation, over all of a place's channels."""

    def forward(self, features: Tensor) -> Tensor:
        return features * (1 + features.square().mean(dim=1, keepdim=True)).rsqrt()


NETWORKS: dict[str, type[FixationNetwork]] = {"resnet": ResNetMaps, "patch": PatchMaps}


def _standardise(images: Tensor) -> Tensor:
    """From uint8 (batch, height, width, 3)."""
    shares = images.float() / 255
    scaled = (shares - shares.new_tensor(IMAGENET_MEAN)) / shares.new_tensor(IMAGENET_SD)
    return scaled.permute(0, 3, 1, 2)


def _positions(features: Tensor) -> Tensor:
    """(batch, 2, height, width) From -1 to 1 across and down."""
    sides = [
        (2 * torch.arange(count, device=features.device) + 1) / count - 1
        for count in features.shape[2:]
    ]
    return (
        torch.stack(torch.meshgrid(sides, indexing="ij"))
        .expand(len(features), -1, -1, -1)
        .to(features.dtype)
    )
