"""The convolutional trunks."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from gazerig.train3d.config import layer_sizes

RESNET18_CHANNELS = (64, 128, 256, 512)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, activation: type[nn.Module]) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.act = activation()
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.act(self.bn1(self.conv1(x)))))
        return self.act(residual + self.downsample(x))


def resnet18(activation: type[nn.Module], colours: int = 1) -> nn.Sequential:
    """The convolutional part of ResNet-18, with timm's names for its weights."""
    inputs = RESNET18_CHANNELS[0]
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(colours, inputs, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(inputs),
        act1=activation(),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for number, outputs in enumerate(RESNET18_CHANNELS, start=1):
        layers[f"layer{number}"] = nn.Sequential(
            BasicBlock(inputs, outputs, activation), BasicBlock(outputs, outputs, activation)
        )
        inputs = outputs
    return nn.Sequential(layers)


def plain(
    layers: Sequence[tuple[int, int, int]],
    activation: type[nn.Module],
    size_px: tuple[int, int],
    in_window: bool = False,
) -> nn.Sequential:
    """Flattened rather than pooled: gaze is read from where things are."""
    trunk, inputs = nn.Sequential(), 1
    for (outputs, kernel, stride), (padding, _) in zip(
        layers, layer_sizes(layers, size_px, in_window), strict=True
    ):
        if in_window and not trunk and not any(padding) and kernel % stride == 0:
            # The same sums, whose gradient for the window's place takes a tenth of the time.
            trunk.append(nn.PixelUnshuffle(stride))
            inputs, kernel, stride = stride**2, kernel // stride, 1
        trunk.append(nn.Conv2d(inputs, outputs, kernel, stride, padding[::-1], bias=False))
        trunk.extend([nn.BatchNorm2d(outputs), activation()])
        inputs = outputs
    return trunk.append(nn.Flatten())
