"""Which images show the same picture or scene, and so must never be split apart."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from osship.data.images import as_grey

SIDE = 32
BLOCK = 1024
SAME_SHAPES = 0.95
SAME_TEXTURE = 0.6
COPY_SUFFIX = re.compile(
    r"(_(jpe?g|png|bmp|tiff?))?\.rf\.\w+$|[-_ ]+(copy|[hv]?flip\w*|rot\d+|aug\w*)( ?\(?\d+\)?)?$"
)
TILE_NAMES = (
    re.compile(r"(.+?)__[\d.]+__\d+___\d+"),  # DOTA's devkit and MMRotate
    re.compile(r"(.*?\d[a-z]*)(_\d{1,5}){2,4}"),  # HRSID, LS-SSDD
    re.compile(r"(.+?)[-_]+(x|y|r|row)\d+[-_]*(x|y|c|col)\d+"),
    re.compile(r"(.+?)[-_]*(tile|subset|patch|crop|chip)[-_]?\d+.*"),
)


def picture_name(path: Path) -> str:
    """The file's stem without the marks of an exporter's augmented copy."""
    return COPY_SUFFIX.sub("", path.stem.casefold())


def picture_key(path: Path) -> Hashable:
    """Equal for an export's augmented copies of one picture, and for no other two files."""
    return picture_name(path) if ".rf." in path.name else path


def name_keys(path: Path) -> Iterator[Hashable]:
    """Files that share a key hold one picture, or tiles of one scene."""
    yield path
    name = picture_name(path)
    if ".rf." in path.name.casefold():
        yield "export", name  # Exporters spread copies over their train, valid and test folders.
    yield path.parent, name
    if tile := next(filter(None, (pattern.fullmatch(name) for pattern in TILE_NAMES)), None):
        yield "scene", tile[1]


def thumbnail(image: np.ndarray) -> np.ndarray:
    return cv2.resize(as_grey(image), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _signatures(thumbnails: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Two unit-length views of each image's detail: as it is, and with faint texture amplified.

    On open sea the first sees little but the ship; the second tells one sea from another.
    """
    images = [image.astype(np.float32) for image in thumbnails]
    detail = np.stack([image - cv2.blur(image, (5, 5)) for image in images])
    typical = np.median(np.abs(detail), axis=(1, 2), keepdims=True) + 0.3
    texture = np.tanh(detail / typical)
    shapes, texture = (
        view / (np.linalg.norm(view, axis=(1, 2), keepdims=True) + 1e-6)
        for view in (detail, texture)
    )
    return shapes, texture


def near_duplicates(thumbnails: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Pairs that match after resizing, recompression, a change of tone, flips or quarter turns."""
    for start in range(0, len(thumbnails), BLOCK):
        rows = _signatures(thumbnails[start : start + BLOCK])
        for other in range(start, len(thumbnails), BLOCK):
            columns = _signatures(thumbnails[other : other + BLOCK])
            alike = np.zeros((len(rows[0]), len(columns[0])), bool)
            for left, right, least in zip(rows, columns, (SAME_SHAPES, SAME_TEXTURE), strict=True):
                for turned in (np.rot90(left, turns, (1, 2)) for turns in range(4)):
                    for pose in (turned, turned[:, ::-1]):
                        alike |= (
                            pose.reshape(len(pose), -1) @ right.reshape(len(right), -1).T > least
                        )
            yield from ((start + i, other + j) for i, j in np.argwhere(alike).tolist())


def find_groups(files: Sequence[Iterable[Path]], thumbnails: Sequence[np.ndarray]) -> list[int]:
    """A group number for each item, given the files that it is made from and its thumbnail."""
    sets = DisjointSet(range(len(files)))
    first_with: dict[Hashable, int] = {}
    for index, paths in enumerate(files):
        for key in (key for path in paths for key in name_keys(path)):
            sets.merge(index, first_with.setdefault(key, index))
    for one, other in near_duplicates(thumbnails):
        sets.merge(one, other)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(sets[index], len(numbers)) for index in range(len(files))]
