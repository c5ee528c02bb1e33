"""Layers whose output depends on a whole image, and a way to fix what they measure.

A tile of a large image has other statistics than its neighbour, which shows as a seam. `recording`
takes the statistics once from patches of the whole image; `replaying` gives them to every tile.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPS = 1e-5
Moments = tuple[Tensor, Tensor]
"""Variance and mean, broadcastable to (B, C, H, W)."""
Measure = Callable[[Tensor, tuple[int, ...], int], Moments]


class WholeImageLayer(nn.Module):
    """A layer that takes all of its image-wide statistics through `moments`."""

    measure: Measure | None = None

    def moments(self, x: Tensor, dims: tuple[int, ...], correction: int = 0) -> Moments:
        if self.measure is not None:
            return self.measure(x, dims, correction)
        return _moments(x, dims, correction)


def _moments(x: Tensor, dims: tuple[int, ...], correction: int) -> Moments:
    # Two vectorised passes: torch.var_mean is several times slower on a CPU.
    x = x.float()
    mean = x.mean(dims, keepdim=True)
    count = x.numel() // mean.numel()
    return (x - mean).square().sum(dims, keepdim=True) / (count - correction), mean


class InstanceNorm(WholeImageLayer):
    """Instance norm without affine parameters or running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if self.measure is not None:
            variance, mean = self.moments(x, (2, 3))
            return (x - mean) * torch.rsqrt(variance + EPS)
        # Batch norm of one image is the same function, and has fast channels-last kernels.
        if len(x) > 1:
            return torch.cat([self.forward(image) for image in x.split(1)])
        y = F.batch_norm(x, None, None, training=True, eps=EPS)
        if y.requires_grad and y.is_cpu:
            # For a batch of one, PyTorch's CPU kernel (2.14) can mistake a transposed gradient,
            # such as PatchNCE's, for one laid out like x, and returns wrong values.
            layout = torch.contiguous_format if x.is_contiguous() else torch.channels_last
            y.register_hook(lambda g: None if g is None else g.contiguous(memory_format=layout))
        return y


class GlobalMean(WholeImageLayer):
    """(B, C, H, W) -> (B, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return self.moments(x, (2, 3))[1].flatten(1)


@contextmanager
def _measuring(network: nn.Module, measure: Measure) -> Iterator[None]:
    layers = [layer for layer in network.modules() if isinstance(layer, WholeImageLayer)]
    for layer in layers:
        layer.measure = measure
    try:
        yield
    finally:
        for layer in layers:
            layer.measure = None


@contextmanager
def recording(network: nn.Module) -> Iterator[list[Moments]]:
    """Treat a batch as patches of one image, and list the statistics in the order of use."""
    tape: list[Moments] = []

    def measure(x: Tensor, dims: tuple[int, ...], correction: int) -> Moments:
        tape.append(_moments(x, (0, *dims), correction))
        return tape[-1]

    with _measuring(network, measure):
        yield tape


@contextmanager
def replaying(network: nn.Module, tape: list[Moments]) -> Iterator[None]:
    """Use recorded statistics for one forward pass."""
    recorded = iter(tape)
    with _measuring(network, lambda *_: next(recorded)):
        yield
