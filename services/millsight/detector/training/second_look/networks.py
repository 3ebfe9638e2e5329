"""The second look's networks: ResNet-18, pretrained on ImageNet, under a feature pyramid.

Plain convolutions train some thirty times faster on a processor, for each multiplication, than the
depthwise ones of the mobile networks. The layers are named as in the published weights.
"""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

BACKBONE = "timm/resnet18.tv_in1k"
BACKBONE_REVISION = "bbd144b3e5565108aad885f145491d11bc6ce807"
_IMAGENET_MEAN_BGR, _IMAGENET_SPREAD_BGR = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)
_PYRAMID_CHANNELS = 96
_OUTLINE_CHANNELS = 48
_OUTPUTS = 6


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return torch.relu_(residual + self.downsample(features))


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256), (256, 512))
        )

    def load_pretrained(self) -> None:
        path = hf_hub_download(BACKBONE, "model.safetensors", revision=BACKBONE_REVISION)
        weights = {name: value for name, value in load_file(path).items() if name[:3] != "fc."}
        weights["conv1.weight"] = weights["conv1.weight"].flip(1)  # Our pictures are BGR.
        self.load_state_dict(weights)

    def freeze_first_layers(self) -> None:
        """Edges and colours need no tuning, and cost a third of each step."""
        for layer in (self.conv1, self.bn1, self.layer1):
            layer.eval().requires_grad_(False)

    def forward(self, pictures: Tensor, depth: int = 4) -> list[Tensor]:
        """From BGR pictures (n, 3, height, width) to features at strides of 4, 8, 16 and 32."""
        mean = torch.tensor(_IMAGENET_MEAN_BGR).view(1, 3, 1, 1)
        pictures = (pictures - mean) / torch.tensor(_IMAGENET_SPREAD_BGR).view(1, 3, 1, 1)
        features = [functional.max_pool2d(self.bn1(self.conv1(pictures)).relu_(), 3, 2, 1)]
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4)[:depth]:
            features.append(layer(features[-1]))
        return features[1:]


def _convolution(
    inputs: int, window: int, stride: int = 1, outputs: int = _PYRAMID_CHANNELS
) -> nn.Sequential:
    padding = (window - stride) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, window, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class MapNetwork(nn.Module):
    """Gives the planes that `face_map` reads."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet18()
        self.lateral = nn.ModuleList(
            [_convolution(64, 2, stride=2), *(_convolution(n, 1) for n in (128, 256, 512))]
        )
        self.merge = _convolution(_PYRAMID_CHANNELS, 3)
        # Each cell of 8 pixels answers for four of 4, which is far cheaper than a finer level.
        last = nn.Conv2d(_PYRAMID_CHANNELS, 4 * _OUTPUTS, 1)
        nn.init.normal_(last.weight, std=0.01)
        tower = (_convolution(_PYRAMID_CHANNELS, 3) for _ in range(2))
        self.head = nn.Sequential(*tower, last, nn.PixelShuffle(2))

    def forward(self, pictures: Tensor) -> Tensor:
        levels = zip(self.lateral, self.backbone(pictures), strict=True)
        finest, fine, coarse, coarsest = (lateral(features) for lateral, features in levels)
        coarse = self.merge(coarse + functional.interpolate(coarsest, scale_factor=2.0))
        planes: Tensor = self.head(finest + fine + functional.interpolate(coarse, scale_factor=2.0))
        return planes


class OutlineNetwork(nn.Module):
    """For each crop, the log odds that a pixel, at half the size, is wood of the middle end."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone, channels = ResNet18(), _OUTLINE_CHANNELS
        self.lateral = nn.ModuleList(_convolution(n, 1, 1, channels) for n in (64, 128, 256))
        self.merge = nn.ModuleList(_convolution(channels, 3, 1, channels) for _ in range(2))
        self.head = nn.Sequential(
            _convolution(channels, 3, 1, channels), nn.Conv2d(channels, 4, 1), nn.PixelShuffle(2)
        )

    def forward(self, pictures: Tensor) -> Tensor:
        levels = zip(self.lateral, self.backbone(pictures, depth=3), strict=True)
        *finer, merged = (lateral(features) for lateral, features in levels)
        for merge, features in zip(self.merge, reversed(finer), strict=True):
            merged = merge(features + functional.interpolate(merged, scale_factor=2.0))
        log_odds: Tensor = self.head(merged)
        return log_odds[:, 0]
