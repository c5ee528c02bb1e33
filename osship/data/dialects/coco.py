"""COCO labels: one JSON file for many images."""

import json
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from osship.data.dialects.sheet import LabelSheet, number
from osship.data.ships import Ship


def read_coco_labels(file: Path) -> list[tuple[Path, LabelSheet]]:
    """Each image's relative path and labels. Empty for JSON that is not COCO."""
    content = json.loads(file.read_bytes())
    if not isinstance(content, dict) or not {"images", "annotations"} <= content.keys():
        return []
    try:
        names = {str(entry["id"]): str(entry["name"]) for entry in content.get("categories", [])}
        sheets = {str(image["id"]): _image(file, image) for image in content["images"]}
        if len(sheets) < len(content["images"]):
            raise ValueError("two images have the same id")
        for position, annotation in enumerate(content["annotations"], start=1):
            if str(annotation["image_id"]) not in sheets:
                raise ValueError(f"annotation {position} names an image_id that is not listed")
            _, sheet = sheets[str(annotation["image_id"])]
            try:
                category = str(annotation["category_id"])
                if names and category not in names:
                    raise ValueError(f"category {category} is not listed")
                sheet.add(names.get(category, category), _shape(annotation))
            except (ValueError, KeyError, TypeError) as error:
                sheet.fault = f"{file}: annotation {position}: {_cause(error)}"
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"malformed COCO: {_cause(error)}") from None
    return list(sheets.values())


def _cause(error: Exception) -> str:
    return f"no {error}" if isinstance(error, KeyError) else str(error)


def _image(file: Path, image: dict[str, Any]) -> tuple[Path, LabelSheet]:
    written = PureWindowsPath(image["file_name"])  # It accepts both kinds of slash.
    size = int(number(image.get("width") or 0)), int(number(image.get("height") or 0))
    return Path(*written.parts[bool(written.anchor) :]), LabelSheet(file, "coco", size=size)


def _shape(annotation: dict[str, Any]) -> Ship:
    parts, crowd = annotation.get("segmentation"), annotation.get("iscrowd") in (1, "1")
    parts = parts if isinstance(parts, list) else []
    points = [n for part in parts for n in (part if isinstance(part, list) else [part])]
    outline = Ship.around(points, cluster=crowd) if len(points) >= 6 else None
    if outline and not annotation.get("bbox"):
        return outline
    if len(annotation["bbox"]) != 4:
        raise ValueError("bbox is not four numbers")
    x, y, width, height = map(number, annotation["bbox"])
    if width < 0 or height < 0:
        raise ValueError("a negative width or height")
    box = Ship.around([x, y, x + width, y + height], cluster=crowd)
    # Many exporters repeat the box as a polygon, which says nothing about the hull.
    if outline and outline.polygon.area < 0.98 * box.area:
        return replace(box, outline=outline.outline)
    return box
