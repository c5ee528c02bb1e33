"""Training batches. Each is a function of the seed and the step, which makes resuming exact."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from osship.data.images import pad_to, resize
from osship.data.samples import Modality, Sample
from osship.data.ships import boxes_of
from osship.data.sources import decode_each
from osship.data.views import plan_views
from osship.errors import OsshipError
from osship.quality.returns import find_returns
from osship.training.presets import DataSettings
from osship.training.tensors import to_tensor
from translators.base import Batch


class Pictures:
    """One modality's training views, decoded once into a temporary file that is mapped."""

    def __init__(self, samples: Sequence[Sample], modality: Modality, data: DataSettings) -> None:
        self.data, self.modality = data, modality
        self.boxes: list[np.ndarray] = []
        problems: list[str] = []
        shapes = []
        with tempfile.TemporaryFile() as file:
            label = f"Preparing {modality} images"
            for views in decode_each(samples, modality, self._prepare, problems, label):
                for pixels, boxes in views:
                    file.write(pixels.tobytes())
                    shapes.append(pixels.shape)
                    self.boxes.append(boxes)
            if problems:
                raise OsshipError(f"a training image of this run has changed: {problems[0]}")
            file.flush()
            store = np.asarray(np.memmap(file, np.uint8, "r"))
        pieces = np.split(store, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        self.images = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def _prepare(self, sample: Sample, image: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        data, prepared = self.data, []
        # With `load`, an ordinary image of either modality is squeezed whole, as the paper does.
        views = plan_views(
            sample, "optical" if data.load else self.modality, data.load or data.size
        )
        for view in [view for view in views if view.ships()] or views:
            pixels, ships = view.cut(image), view.ships()
            if data.ship_share and sample.ships is None and self.modality == "sar":
                ships = find_returns(pixels)
            if data.load:
                scale = (data.load / view.size[0], data.load / view.size[1])
                pixels, ships = resize(pixels, (data.load,) * 2), [s.moved(scale) for s in ships]
            prepared.append((pad_to(pixels, data.crop, data.crop, mirror=True), boxes_of(ships)))
        return prepared

    def __len__(self) -> int:
        return len(self.images)

    def crop(self, index: int, rng: np.random.Generator, progress: float) -> np.ndarray:
        image, boxes, side = self.images[index], self.boxes[index], self.data.crop
        if self.data.load and progress >= self.data.jitter_until:
            image, boxes = resize(image, (side, side)), boxes[:0]
        room = np.array(image.shape[1::-1]) - side
        corner = rng.integers(room + 1)
        if len(boxes) and rng.random() < self.data.ship_share:
            centre = rng.choice(boxes).reshape(2, 2).mean(0)
            corner = (centre - rng.uniform(0.15, 0.85, 2) * side).clip(0, room).astype(int)
        x, y = corner
        return image[y : y + side, x : x + side][:, :: rng.choice((1, -1))]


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

    @property
    def epoch_items(self) -> int:
        return max(len(self.source), len(self.target))

    def at(self, step: int, progress: float) -> Batch:
        size, rng = self.source.data.batch, np.random.default_rng([self.seed, 1, step])

        def crops(pictures: Pictures, indices: Sequence[int] | None = None) -> torch.Tensor:
            chosen = rng.integers(len(pictures), size=size) if indices is None else indices
            return to_tensor([pictures.crop(i, rng, progress) for i in chosen], self.channels)

        places = (divmod(item, self.epoch_items) for item in range(step * size, (step + 1) * size))
        in_turn = [
            _epoch_order(self.seed, e, self.epoch_items)[i] % len(self.source) for e, i in places
        ]
        batch = Batch(crops(self.source, in_turn), crops(self.target), progress)
        if self.with_other_source:
            batch.other_source = crops(self.source)
        return batch
