"""Text labels, one object a row: YOLO (boxes, oriented boxes, polygons) and DOTA."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from osship.data.dialects.sheet import LabelSheet, number
from osship.data.ships import Ship
from osship.errors import explained

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
DOTA_HEADERS = ("imagesource", "gsd", "acquisition")
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read_text_labels(file: Path, names: Mapping[int, str]) -> LabelSheet:
    sheet = LabelSheet(file, "yolo", relative=True)
    title = None
    for line, row in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), start=1):
        fields = _split(row.partition("#")[0])
        try:
            if not fields:
                continue
            if fields[0].lower().startswith(DOTA_HEADERS):
                sheet.format, sheet.relative = "dota", False
            elif not sheet.objects and _is_title(fields):
                title = title or line
            elif len(fields) > 8 and not NUMBER.fullmatch(fields[8]):
                sheet.format, sheet.relative = "dota", False
                name = fields[8:-1] if fields[-1].isdigit() else fields[8:]
                sheet.add(" ".join(name), Ship.around([number(field) for field in fields[:8]]))
            else:
                sheet.add(*_yolo_row(fields, names))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    if title and not sheet.objects:
        raise ValueError(f"line {title}: text, but no label rows")
    return sheet


def _split(row: str) -> list[str]:
    """Fields are separated by blanks or semicolons; by commas only if those give too few."""
    fields = [field.strip(",\"'") for field in row.replace(";", " ").split()]
    if len(fields) < 5:
        fields = [field.strip("\"'") for field in re.split(r"[\s,;]+", row)]
    return [field for field in fields if field]


def _is_title(fields: list[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(field)) for field in fields)
    return not NUMBER.fullmatch(fields[0]) and numbers < len(fields) / 2


def _yolo_row(fields: list[str], names: Mapping[int, str]) -> tuple[str, Ship]:
    name, values = fields[0], [number(field) for field in fields[1:]]
    if NUMBER.fullmatch(name):
        if not number(name).is_integer() or number(name) < 0:
            raise ValueError(f"the class {name} is not a whole number from 0")
        index = int(number(name))
        if names and index not in names:
            raise ValueError(f"class {index} is not among the {len(names)} class names")
        name = names.get(index, str(index))
    if len(values) < 4:
        raise ValueError(f"{len(fields)} fields, but a box needs 5")
    values = values[: len(values) // 2 * 2]  # An odd value at the end is a confidence.
    if max(map(abs, values)) > 2:
        raise ValueError("YOLO coordinates are fractions of the image, but these look like pixels")
    if len(values) > 4:
        return name, Ship.around(values)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("a negative width or height")
    return name, Ship.around([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def read_data_yaml(folder: Path) -> dict:
    """The YAML file in `folder` that lists class names, or nothing. Its paths are not used."""
    files = [file for file in folder.iterdir() if file.suffix.lower() in (".yaml", ".yml")]
    for file in sorted(files, key=lambda file: (file.stem.lower() != "data", file.name)):
        with explained(file):
            text = file.read_bytes()
            if not file.name.startswith(".") and re.search(rb"(^|\W)names\W", text):
                content = yaml.safe_load(text)
                if isinstance(content, dict) and isinstance(content.get("names"), list | dict):
                    return content
    return {}


def read_class_names(folder: Path) -> dict[int, str]:
    """YOLO class names from a data.yaml or a list of names in `folder`."""
    with explained(f"the class names in {folder}"):
        if names := read_data_yaml(folder).get("names"):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(index): str(name) for index, name in pairs}
        for file in sorted(folder.iterdir()):
            if file.name.lower() in NAME_LISTS:
                lines = file.read_text(encoding="utf-8-sig").splitlines()
                return dict(enumerate(line.strip() for line in lines if line.strip()))
    return {}
