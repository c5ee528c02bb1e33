"""The manifest file: a list of training images. A recipe says only how many to draw from where."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from osship.data.folders import open_folder
from osship.data.samples import Modality, Paste, Sample, Source
from osship.errors import check_format, explained

FORMAT = 1


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class SourceEntry(Entry):
    name: str
    path: Path
    """Relative paths start at the manifest's folder."""
    licence: str = Source.licence
    origin: str | None = None
    count: NonNegativeInt | None = None
    """In a recipe: how many images to draw."""
    images: list[Path] = []
    """Relative to `path`."""


class PastedEntry(Entry):
    """An image with ships of another pasted in. Its paths start at the manifest's folder."""

    image: Path
    pastes: list[Paste]


class Side(Entry):
    sources: list[SourceEntry] = Field(min_length=1)
    pasted_count: NonNegativeInt | None = None
    """In a recipe: how many copy-paste images to add."""
    pasted: list[PastedEntry] = []

    def __len__(self) -> int:
        return len(self.pasted) + sum(len(source.images) for source in self.sources)


class Manifest(Entry):
    format: int = FORMAT
    kind: Literal["manifest", "recipe"]
    seed: NonNegativeInt = 0
    classes: list[str] = []
    optical: Side
    sar: Side

    def side(self, modality: Modality) -> Side:
        return self.optical if modality == "optical" else self.sar

    def to_yaml(self) -> str:
        content = self.model_dump(mode="json", exclude_defaults=True)
        content = {"format": self.format, "kind": self.kind, "seed": self.seed} | content
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def is_manifest(path: Path) -> bool:
    """As opposed to a folder, or to the data.yaml of a YOLO export."""
    if not path.is_file() or path.suffix.lower() not in (".yaml", ".yml"):
        return False
    with explained(path):
        content = yaml.safe_load(path.read_bytes())
    return not (isinstance(content, dict) and "names" in content)


def read_manifest(file: Path) -> Manifest:
    with explained(file):
        content = yaml.safe_load(file.read_bytes())
        check_format(file, content, FORMAT)
        return Manifest.model_validate(content)


def joined(folder: Path, path: Path) -> Path:
    return Path(os.path.normpath(folder.resolve() / path.expanduser()))


def listed_sources(side: Side, folder: Path, classes: Sequence[str]) -> list[Source]:
    """The images that one side of a manifest lists, with their labels as they are now."""
    sources = []
    for entry in side.sources:
        source = open_folder(joined(folder, entry.path), classes)
        found = {sample.path: sample for sample in source.samples}
        listed = [joined(folder, entry.path / image) for image in entry.images]
        source.problems += [
            f"{p}: listed, but missing or unreadable" for p in listed if p not in found
        ]
        samples = [found[path] for path in listed if path in found]
        sources.append(replace(source, name=entry.name, licence=entry.licence, samples=samples))
    originals = {sample.path: sample for source in sources for sample in source.samples}
    pasted = Source("copy-paste", folder, [], licence="as the images that it is made from")
    for item in side.pasted:
        pastes = tuple(replace(paste, donor=joined(folder, paste.donor)) for paste in item.pastes)
        host = originals.get(joined(folder, item.image))
        if host and all(paste.donor in originals for paste in pastes):
            pasted.samples.append(with_pastes(host, pastes))
        else:
            pasted.problems.append(f"{item.image}: an image of this copy-paste is missing")
    return sources + ([pasted] if side.pasted else [])


def with_pastes(host: Sample, pastes: tuple[Paste, ...]) -> Sample:
    ships = None if host.ships is None else (*host.ships, *(paste.placed for paste in pastes))
    return replace(host, ships=ships, pastes=pastes)
