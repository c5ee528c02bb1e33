"""XML labels: Pascal VOC and its oriented relatives (DIOR-R, FAIR1M), and HRSC2016."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from osship.data.dialects.sheet import LabelSheet, number
from osship.data.ships import Ship, rotated_corners

UPRIGHT = ("xmin", "ymin", "xmax", "ymax")
CENTRED = ("cx", "cy", "w", "h")
NUMBERED_CORNERS = tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy")
DIOR_CORNERS = tuple(
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
)


def read_xml_labels(file: Path) -> LabelSheet | None:
    """None for XML that is not a label file."""
    try:
        root = ElementTree.parse(file).getroot()
    except (ParseError, LookupError) as error:
        raise ValueError(f"malformed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "hrsc_image":
        sheet = LabelSheet(file, "hrsc", size=_size(root, "img_sizewidth", "img_sizeheight"))
        objects, read = root.iter("hrsc_object"), _hrsc_object
    elif root.tag == "annotation":
        sheet = LabelSheet(file, "voc", size=_size(root, "size/width", "size/height"))
        if root.find(".//x_left_top") is not None:
            sheet.format = "dior-r"
        objects, read = root.iter("object"), _voc_object
    else:
        return None
    for position, element in enumerate(objects, start=1):
        try:
            sheet.add(*read(element))
        except ValueError as error:
            raise ValueError(f"object {position}: {error}") from None
    return sheet


def _numbers(element: Element, tags: Iterable[str], under: str = "") -> list[float] | None:
    """None unless all of the tags are there."""
    texts = [element.findtext(under + tag) for tag in tags]
    return None if None in texts else [number(text) for text in texts]


def _size(root: Element, *tags: str) -> tuple[int, int] | None:
    width, height = ((root.findtext(tag) or "").strip().partition(".")[0] for tag in tags)
    return (int(width), int(height)) if width.isdecimal() and height.isdecimal() else None


def _shape(box: list[float] | None, outline: Ship | None) -> Ship:
    """The labellers' upright box is kept: it is tighter than the bounds of an oriented one."""
    if box is not None:
        return replace(Ship.around(box), outline=outline.outline if outline else None)
    if outline is None:
        raise ValueError("no complete box")
    return outline


def _voc_object(element: Element) -> tuple[str, Ship]:
    name = element.findtext("name") or element.findtext("possibleresult/name")
    if not name:
        raise ValueError("no class name")
    outline = None
    if corners := _numbers(element, DIOR_CORNERS, "*/") or _numbers(
        element, NUMBERED_CORNERS, "*/"
    ):
        outline = Ship.around(corners)
    elif centred := _numbers(element, (*CENTRED, "angle"), "robndbox/"):
        outline = Ship.around(rotated_corners(*centred))
    elif points := element.findall("points/point"):
        outline = Ship.around([[number(n) for n in (p.text or "").split(",")] for p in points])
    return name, _shape(_numbers(element, UPRIGHT, "bndbox/"), outline)


def _hrsc_object(element: Element) -> tuple[str, Ship]:
    centred = _numbers(element, (*CENTRED, "ang"), "mbox_")
    outline = Ship.around(rotated_corners(*centred)) if centred else None
    return element.findtext("class_id") or "ship", _shape(
        _numbers(element, UPRIGHT, "box_"), outline
    )
