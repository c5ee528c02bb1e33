"""Telling open water from land in either modality, by texture and colour."""

from collections.abc import Sequence

import cv2
import numpy as np

from osship.data.images import as_rgb, resize
from osship.data.ships import Ship, box_mask

CELLS = 96
ROUGHNESS = 7.0
"""The local deviation, in grey levels, above which a place is not water."""


def land_mask(image: np.ndarray, ships: Sequence[Ship]) -> np.ndarray:
    """(H, W) bool: large areas that stay rough once waves and speckle are averaged out."""
    height, width = image.shape[:2]
    scale = min(1.0, CELLS / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    small = resize(as_rgb(image), size).astype(np.float32)
    sea = ~box_mask((ship.moved((scale, scale)) for ship in ships), small.shape, margin=1)
    weight = sea.astype(np.float32)[..., None].repeat(3, axis=2)
    total = cv2.blur(weight, (5, 5)) + 1e-6
    mean, square = (cv2.blur(small**power * weight, (5, 5)) / total for power in (1, 2))
    rough = ((square - mean**2).max(axis=2) > ROUGHNESS**2).astype(np.uint8)
    land = cv2.morphologyEx(rough, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    land = cv2.morphologyEx(land, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return cv2.resize(land, (width, height), interpolation=cv2.INTER_NEAREST).astype(bool)
