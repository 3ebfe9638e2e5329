"""What the training of both networks has in common."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from millsight.detector.training.second_look.networks import MapNetwork, OutlineNetwork
from millsight.vision.pictures import Picture

_HEAD_RATE, _BACKBONE_RATE = 2e-3, 2.5e-4
_WARM_UP_STEPS = 60


class FineTuning:
    """AdamW, more gently on the pretrained layers, at a rate that falls to 0 over `steps`."""

    def __init__(self, network: MapNetwork | OutlineNetwork, steps: int) -> None:
        self._network = network.to(memory_format=torch.channels_last).train()
        network.backbone.freeze_first_layers()
        backbone = [weights for weights in network.backbone.parameters() if weights.requires_grad]
        head = [weights for name, weights in network.named_parameters() if "backbone" not in name]
        groups = [{"params": backbone, "lr": _BACKBONE_RATE}, {"params": head, "lr": _HEAD_RATE}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser,
            lambda step: min((step + 1) / _WARM_UP_STEPS, 1, 1.5 * (1 - step / steps)),
        )

    def forward(self, pictures: Sequence[Picture]) -> Tensor:
        batch = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).float()
        with torch.autocast("cpu", torch.bfloat16):
            outputs: Tensor = self._network(batch)
        return outputs.float()

    def descend(self, loss: Tensor) -> float:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._schedule.step()
        return float(loss.item())
