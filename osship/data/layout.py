"""Finding images and label files in a folder, and deciding which belong together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from osship.data.images import IMAGE_SUFFIXES
from osship.errors import OsshipError

MAX_DEPTH = 32
LABEL_SUFFIXES = {".txt", ".xml", ".json"}
LABEL_FOLDER = re.compile(r"label|annot|^anns?$", re.IGNORECASE)
IMAGE_FOLDER = re.compile(r"(jpeg|png|all)?images?([-_ ].*)?|imgs?", re.IGNORECASE)
SPLIT_FOLDER = re.compile(r"(train|val|valid|trainval|test)\d*", re.IGNORECASE)
MASK_FOLDER = re.compile(r"(land|sea)?masks?|segmentation\w*|.*_gt", re.IGNORECASE)


def set_name(folder: Path) -> str:
    """`ssdd/train` rather than `train`."""
    is_generic = SPLIT_FOLDER.fullmatch(folder.name) or IMAGE_FOLDER.fullmatch(folder.name)
    return f"{set_name(folder.parent)}/{folder.name}" if is_generic else folder.name


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every visible file, in a fixed order. Links are followed, but not round a loop."""
    if len(ancestors) > MAX_DEPTH:
        raise OsshipError(f"{folder}: folders are nested more than {MAX_DEPTH} deep")
    if (real := folder.resolve()) in ancestors:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from walk(Path(entry.path), (*ancestors, real))
        elif entry.is_file() or entry.is_symlink():
            yield Path(entry.path)


def images_among(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def is_mask(image: Path, root: Path) -> bool:
    """Published sets keep segmentation masks and drawn ground truth in folders of their own."""
    return any(map(MASK_FOLDER.fullmatch, image.relative_to(root).parts[:-1]))


def label_folders_beside(folder: Path) -> list[Path]:
    """For `x/images` or `x/images/train`: `x/labels`, `x/Annotations` and their like."""
    for images, below in ((folder, ""), (folder.parent, folder.name)):
        if IMAGE_FOLDER.fullmatch(images.name):
            siblings = sorted(p for p in images.parent.iterdir() if LABEL_FOLDER.search(p.name))
            return [p / below if (p / below).is_dir() else p for p in siblings if p.is_dir()]
    return []


def _affinity(image: Path, label: Path) -> tuple[int, int, int]:
    """How well two paths agree: in their leading folders, then in the words of the rest."""
    shared = len(Path(os.path.commonpath([image.parent, label.parent])).parts)
    words, others = (
        set(re.findall(r"[^\W_]+", " ".join(path.parts[shared:-1]).casefold()))
        for path in (image, label)
    )
    return shared, len(words & others), image.stem == label.stem


def match_labels(images: Iterable[Path], labels: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each image's nearest label paths of the same stem.

    A label goes only to the images nearest to it, so `val/1.jpg` never borrows `train/1.txt`.
    """
    namesakes = defaultdict(list)
    for image in images:
        namesakes[image.stem.casefold()].append(image)
    offers = defaultdict(list)
    for label in labels:
        stem = Path(label.stem).stem if images_among([Path(label.stem)]) else label.stem
        rivals = namesakes.get(label.stem.casefold()) or namesakes.get(stem.casefold(), [])
        affinities = [_affinity(image, label) for image in rivals]
        best = max(affinities, default=None)
        for image, affinity in zip(rivals, affinities, strict=True):
            if affinity == best:
                offers[image].append((affinity, label))
    return {
        image: [label for affinity, label in offered if affinity == max(offered)[0]]
        for image, offered in offers.items()
    }
