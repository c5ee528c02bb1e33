"""What every method shares: settings, optimisers, the schedule and the training step."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, cast

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt
from pytorch_lightning import LightningModule
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

Terms = dict[str, Tensor]
"""Weighted scalar loss terms by name. An objective is their sum."""


@dataclass
class Batch:
    """Unrelated crops of the two domains, each (B, C, H, W) in [-1, 1]."""

    source: Tensor
    target: Tensor
    progress: float = 0.0
    """The share of the learning-rate schedule that lies behind, in [0, 1)."""
    other_source: Tensor | None = None
    """A second, independent source batch, for methods that set `needs_other_source`."""


class Settings(BaseModel):
    """The `network` section of a config."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    channels: Literal[1, 3]
    width: PositiveInt
    discriminator_width: PositiveInt
    blocks: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0


def linear_decay(progress: float, epochs: int) -> float:
    """The "N+N epochs" schedule: 1 - max(0, e - N) / (N + 1) in epoch e, from 1 to 2N."""
    epoch = int(progress * 2 * epochs + 1e-9) + 1
    return 1 - max(0, epoch - epochs) / (epochs + 1)


class Translator(LightningModule):
    """A method defines its networks, `trained`, `step`, `rate_factor` and `generator`."""

    settings_type: ClassVar[type[Settings]] = Settings
    both_directions: ClassVar[bool] = False
    needs_other_source: ClassVar[bool] = False
    guided: ClassVar[bool] = False
    """Whether source images carry four more channels: hulls, land and two of uniform noise.

    Such a method needs optical labels, and translates from optical to SAR only.
    """
    smallest_crop: ClassVar[int] = 24

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.automatic_optimization = False
        self.mixed_precision: bool = False

    def trained(self) -> dict[str, list[nn.Module]]:
        """The networks that each optimiser holds, by the name that `descend` takes."""
        raise NotImplementedError

    def step(self, batch: Batch) -> Terms:
        """Update every network once, and return what `descend` returned."""
        raise NotImplementedError

    def rate_factor(self, progress: float) -> float:
        """The factor on every learning rate at this point of the schedule."""
        raise NotImplementedError

    def generator(self, reverse: bool = False) -> nn.Module:
        """All that inference needs for source -> target, or for target -> source."""
        raise NotImplementedError

    def measure_water(self, water: Tensor) -> None:
        """Called before a guided method's first step, with (N, 1, S, S) squares of real sea."""

    def parameter_counts(self) -> dict[str, int]:
        counts = {
            name: sum(parameter.numel() for parameter in network.parameters())
            for name, network in self.named_children()
        }
        return {name: count for name, count in counts.items() if count}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(
                [parameter for network in networks for parameter in network.parameters()],
                lr=self.settings.learning_rate,
                betas=(0.5, 0.999),
                weight_decay=self.settings.weight_decay,
                fused=True,
            )
            for networks in self.trained().values()
        ]

    def training_step(self, batch: Batch, *_: Any) -> Terms:
        rate = self.settings.learning_rate * self.rate_factor(batch.progress)
        for optimiser in self.trainer.optimizers:
            optimiser.param_groups[0]["lr"] = rate
        # Weights change within a step, so cached low-precision copies would go stale.
        with torch.autocast(
            self.device.type, torch.bfloat16, self.mixed_precision, cache_enabled=False
        ):
            return self.step(batch)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, *_: Any) -> Batch:
        moved: dict[str, Any] = {
            name: value.to(device, non_blocking=True)
            for name, value in vars(batch).items()
            if isinstance(value, Tensor)
        }
        return replace(batch, **moved)

    def descend(self, name: str, terms: Terms) -> Terms:
        """Step one optimiser down the sum of `terms`. Other networks get no gradient."""
        index = list(self.trained()).index(name)
        optimiser = cast(list[LightningOptimizer], self.optimizers())[index]
        with torch.autocast(self.device.type, enabled=False):
            total = torch.stack(list(terms.values())).sum()
            self.manual_backward(total, inputs=optimiser.param_groups[0]["params"])
            # Lightning counts each wrapped step; wrapping one keeps global_step in batches.
            (optimiser if index == 0 else optimiser.optimizer).step()
        optimiser.zero_grad()
        return {f"{name}/{term}": value.detach() for term, value in terms.items()}
