"""The labels of one image, before they are checked against it."""

from dataclasses import dataclass, field
from pathlib import Path

from osship.data.ships import Ship

MAX_BOXES = 100_000


@dataclass
class LabelSheet:
    file: Path
    format: str
    objects: list[tuple[str, Ship]] = field(default_factory=list)
    """Class name and shape. A class without a known name keeps its number."""
    size: tuple[int, int] | None = None
    """The (width, height) that the coordinates refer to, where the file states it."""
    relative: bool = False
    """Whether coordinates are fractions of the image's sides."""
    fault: str | None = None
    """Why the labels cannot be used."""

    def add(self, name: str, shape: Ship) -> None:
        if len(self.objects) == MAX_BOXES:
            raise ValueError(f"more than {MAX_BOXES:,} boxes in one image")
        self.objects.append((name.strip(), shape))


def number(text: object) -> float:
    """A decimal point or a decimal comma."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        raise ValueError(f"{str(text)[:40]!r} is not a number") from None
