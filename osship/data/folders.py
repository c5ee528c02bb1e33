"""Opening a folder of images and labels, in whichever layout and dialect it has."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from osship.console import log
from osship.data import layout
from osship.data.classes import HRSC_IDS, map_classes
from osship.data.dialects.coco import read_coco_labels
from osship.data.dialects.markup import read_xml_labels
from osship.data.dialects.sheet import LabelSheet
from osship.data.dialects.text import NAME_LISTS, read_class_names, read_data_yaml, read_text_labels
from osship.data.images import exif_moves, read_header
from osship.data.samples import Sample, Source
from osship.data.ships import Ship
from osship.errors import OsshipError, explained

PROBLEMS_SHOWN = 5


def open_folder(path: Path, classes: Sequence[str] = (), labels: bool = True) -> Source:
    """`path` is a folder, an image, or a data.yaml or label file that stands for its folder.

    Only image headers are read. An image with faulty labels is kept as unlabelled.
    """
    if not path.exists():
        raise OsshipError(f"{path}: no such file or folder")
    path = Path(os.path.abspath(path))  # noqa: PTH100  A link's own name says what it holds.
    root = path if path.is_dir() else path.parent
    files = list(layout.walk(root))
    images = layout.images_among(files if path.is_dir() else [path]) or layout.images_among(files)
    source = Source(layout.set_name(root), path, [], licence=_licence(root))
    if masks := {image for image in images if layout.is_mask(image, root)}:
        source.problems.append(f"{root}: {len(masks)} images in mask folders were left out")
        images = [image for image in images if image not in masks]
    sheets = _find_sheets(images, files, root, source) if labels else {}
    if not images and source.format == "none":
        raise OsshipError(f"{path}: no PNG, JPEG, BMP or TIFF images found")

    names = {name for sheet in sheets.values() for name, _ in sheet.objects}
    kept = map_classes(names, classes)
    if not classes and not kept and names and all(_is_unnamed(name) for name in names):
        source.problems.append(
            f"{root}: classes {', '.join(sorted(names))} have no names; add a data.yaml, "
            "or say which are ships with --classes"
        )
        sheets = {}
    elif sheets and (bare := [image for image in images if image not in sheets]):
        source.problems.append(f"{len(bare)} images have no label file, such as {bare[0]}")
    for image in images:
        try:
            source.samples.append(_sample(image, sheets.get(image), kept, source))
        except OsshipError as error:
            source.problems.append(str(error))
    return source


def reported(sources: list[Source]) -> list[Source]:
    """The sources of one path, after logging their problems. At least one must have an image."""
    problems, path = [problem for source in sources for problem in source.problems], sources[0].path
    if not any(source.samples for source in sources):
        raise OsshipError(": ".join([f"{path}: no readable images", *problems[:1]]))
    for problem in problems[:PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if (more := len(problems) - PROBLEMS_SHOWN) > 0:
        log.warning("%d more problems; `osship inspect` lists them all.", more)
    return sources


def _is_unnamed(name: str) -> bool:
    return name.isdecimal() and int(name) not in HRSC_IDS


def _licence(root: Path) -> str:
    """The licence that a Roboflow export states."""
    try:
        export = read_data_yaml(root).get("roboflow")
    except OsshipError:  # Reading the class names reports it.
        export = None
    if isinstance(export, dict) and "license" in export:
        return f"{export['license']} {export.get('url', '')}".strip()
    return Source.licence


def _find_sheets(
    images: list[Path], files: list[Path], root: Path, source: Source
) -> dict[Path, LabelSheet]:
    """Each labelled image's sheet. Sets the source's format, and notes labels without an image."""
    beside = [file for folder in layout.label_folders_beside(root) for file in layout.walk(folder)]
    stems = {name.casefold() for image in images for name in (image.stem, image.name)}

    @cache
    def class_names(folder: Path) -> dict[int, str]:
        is_top = folder == folder.parent or folder in root.parents[1:]
        return read_class_names(folder) or ({} if is_top else class_names(folder.parent))

    sheets: dict[Path, LabelSheet] = {}
    for file in dict.fromkeys(files + beside):
        suffix, is_paired = file.suffix.lower(), file.stem.casefold() in stems
        if suffix not in layout.LABEL_SUFFIXES or file.name.lower() in NAME_LISTS:
            continue
        try:
            with explained(file):
                if suffix == ".json":
                    listed = read_coco_labels(file)
                    sheets |= {file.with_suffix("") / name: sheet for name, sheet in listed}
                elif suffix == ".xml" and (sheet := read_xml_labels(file)):
                    sheets[file] = sheet
                elif suffix == ".txt" and (
                    is_paired or layout.LABEL_FOLDER.search(file.parent.name)
                ):
                    sheets[file] = read_text_labels(file, class_names(file.parent))
        except OsshipError as error:
            if is_paired:
                sheets[file] = LabelSheet(file, "", fault=str(error))
            else:
                source.problems.append(str(error))

    matches = layout.match_labels(images, sheets)
    chosen = {
        image: max((sheets[label] for label in labels), key=_preference)
        for image, labels in matches.items()
    }
    orphans = [label for label in sheets if label.stem.casefold() not in stems]
    if orphans := [label for label in orphans if source.path.is_dir() and root in label.parents]:
        boxes = sum(len(sheets[label].objects) for label in orphans)
        source.problems.append(
            f"{sheets[orphans[0]].file}: no image named {orphans[0].stem} "
            f"({len(orphans)} labelled images with {boxes} boxes are missing)"
        )
    used = [sheet for sheet in (chosen or sheets).values() if sheet.format]
    formats = Counter(sheet.format for sheet in [s for s in used if s.objects] or used)
    source.format = "+".join(name for name, _ in formats.most_common()) or "none"
    return chosen


def _preference(sheet: LabelSheet) -> tuple[bool, bool]:
    """Among copies of an image's labels, the sound and oriented one is best."""
    return not sheet.fault, any(shape.outline for _, shape in sheet.objects)


def _sample(image: Path, sheet: LabelSheet | None, kept: dict[str, bool], source: Source) -> Sample:
    stored, orientation = read_header(image)
    size = (stored[1], stored[0]) if exif_moves(orientation)[0] else stored
    if sheet is None or sheet.fault:
        if sheet and sheet.fault and sheet.fault not in source.problems[-1:]:
            source.problems.append(sheet.fault)
        return Sample(image, size, None)
    source.dropped.update(name for name, _ in sheet.objects if name not in kept)
    shapes = [
        replace(shape, cluster=shape.cluster or kept[name])
        for name, shape in sheet.objects
        if name in kept
    ]
    shapes = _in_image_pixels(shapes, sheet, size, orientation, source)
    ships = [ship for shape in shapes if (ship := shape.clipped((0, 0, *size)))]
    if len(ships) < len(shapes):
        lost = len(shapes) - len(ships)
        source.problems.append(f"{sheet.file}: {lost} boxes are empty or lie outside {image.name}")
    return Sample(image, size, tuple(dict.fromkeys(ships)) if ships or not shapes else None)


def _in_image_pixels(
    shapes: list[Ship], sheet: LabelSheet, size: tuple[int, int], orientation: int, source: Source
) -> list[Ship]:
    """Labels refer to the image as shown, unless the size that they state proves otherwise."""
    if sheet.relative:
        return [shape.moved(size) for shape in shapes]
    if sheet.size is None or sheet.size == size or 0 in sheet.size:
        return shapes
    (width, height), (transpose, flip_x, flip_y) = size, exif_moves(orientation)
    if transpose and sheet.size == (height, width):
        scale, shift = (1 - 2 * flip_x, 1 - 2 * flip_y), (width * flip_x, height * flip_y)
        return [shape.moved(scale, shift, transpose=True) for shape in shapes]
    scale_x, scale_y = width / sheet.size[0], height / sheet.size[1]
    overflows = any(shape.box[2] > 1.05 * width or shape.box[3] > 1.05 * height for shape in shapes)
    was_shrunk = overflows and scale_x <= 1 and scale_y <= 1
    source.problems.append(
        f"{sheet.file}: states {sheet.size[0]}x{sheet.size[1]} for a {width}x{height} image; boxes "
        + ("were scaled to the image" if was_shrunk else "were read as the image's own pixels")
    )
    return [shape.moved((scale_x, scale_y)) for shape in shapes] if was_shrunk else shapes
