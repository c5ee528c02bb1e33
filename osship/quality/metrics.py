"""SSIM, PSNR, FID and KID. Images are uint8; features are (N, D) float64."""

import numpy as np
import torch
from skimage.metrics import structural_similarity

from osship.data.images import pad_to

MOST_PSNR = 100.0
"""Decibels. Equal images get this, instead of infinity."""
WINDOW = 11


def ssim(image: np.ndarray, reference: np.ndarray) -> float:
    """Wang et al.'s settings: an 11x11 Gaussian window with sigma 1.5, population covariance."""
    image, reference = (pad_to(x, WINDOW, WINDOW, mirror=True) for x in (image, reference))
    return float(
        structural_similarity(
            image,
            reference,
            data_range=255,
            gaussian_weights=True,
            use_sample_covariance=False,
            channel_axis=2 if image.ndim == 3 else None,
        )
    )


def psnr(image: np.ndarray, reference: np.ndarray) -> float:
    error = np.square(image.astype(np.float64) - reference).mean()
    return min(MOST_PSNR, float(10 * np.log10(255**2 / error))) if error else MOST_PSNR


def fid(x: np.ndarray, y: np.ndarray) -> float:
    """|mu_x - mu_y|^2 + Tr(C_x + C_y - 2 (C_x C_y)^1/2), for two or more rows each.

    With C = A^T A, the trace of the root is the sum of the singular values of A_x A_y^T. That
    needs no matrix root, so it is real and stable for any count, and quick for small ones.
    """
    a, b = (torch.from_numpy((z - z.mean(0)) / np.sqrt(len(z) - 1)) for z in (x, y))
    a, b = (torch.linalg.qr(z, mode="r").R if len(z) > z.shape[1] else z for z in (a, b))
    traces = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float(np.square(x.mean(0) - y.mean(0)).sum() + float(traces)))


def kid(x: np.ndarray, y: np.ndarray) -> float:
    """The unbiased squared MMD with the kernel (u.v / D + 1)^3, over all rows."""

    def kernel(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return (u @ v.T / u.shape[1] + 1) ** 3

    def within(z: np.ndarray) -> float:
        values = kernel(z, z)
        return float(values.sum() - values.trace()) / (len(z) * (len(z) - 1))

    return within(x) + within(y) - 2 * float(kernel(x, y).mean())
