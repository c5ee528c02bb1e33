"""Training batches. Each is a function of the seed and the step, which makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from osship.data.guides import with_noise
from osship.training.pictures import Pictures, Preparation
from osship.training.presets import DIRECTIONS
from osship.training.runs import Run
from osship.training.tensors import to_tensor
from translators.base import Batch, Translator

WATER_SQUARES = 512


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(length)


@dataclass
class Batches:
    """An epoch has max(|A|, |B|) items: the source images in turn, each with a random target."""

    source: Pictures
    target: Pictures
    seed: int
    channels: int
    with_other_source: bool

    @classmethod
    def of(cls, run: Run, model: Translator) -> "Batches":
        config, data, images = run.config, run.config.settings.data, run.images()
        optical, sar = images["optical"].train, images["sar"].train
        if model.guided:
            optical = [sample for sample in optical if sample.ships is not None]
        match = config.ships.scale_match(optical, data.pixel_sizes) if data.match_scale else None
        margin = config.ships.margin if model.guided else None
        pictures = {
            "optical": Pictures(optical, Preparation("optical", data, match, margin)),
            "sar": Pictures(sar, Preparation("sar", data)),
        }
        source, target = (pictures[modality] for modality in DIRECTIONS[config.direction])
        return cls(source, target, config.seed, model.settings.channels, model.needs_other_source)

    def water(self) -> torch.Tensor:
        return to_tensor(self.target.water(WATER_SQUARES), channels=1)

    def at(self, step: int, progress: float) -> Batch:
        size, rng = self.source.data.batch, np.random.default_rng([self.seed, 1, step])
        aims = rng.random(size)  # Shared, so that D sees the same kinds of crop on both sides.

        def crops(pictures: Pictures, indices: Sequence[int] | None = None) -> torch.Tensor:
            chosen = rng.integers(len(pictures), size=size) if indices is None else indices
            cut = [
                pictures.crop(i, rng, progress, aim) for i, aim in zip(chosen, aims, strict=True)
            ]
            return to_tensor(
                [with_noise(x, rng) for x in cut] if pictures.guided else cut, self.channels
            )

        length = max(len(self.source), len(self.target))
        places = (divmod(item, length) for item in range(step * size, (step + 1) * size))
        in_turn = [
            _epoch_order(self.seed, epoch, length)[i] % len(self.source) for epoch, i in places
        ]
        batch = Batch(crops(self.source, in_turn), crops(self.target), progress)
        if self.with_other_source:
            batch.other_source = crops(self.source)
        return batch
