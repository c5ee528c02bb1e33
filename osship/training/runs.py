"""A run: the folder that holds one translator, its settings and its history."""

import csv
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter

from osship import __version__
from osship.data.images import STRETCH_RULE
from osship.data.samples import Modality, Sample
from osship.errors import OsshipError, check_format, explained
from osship.outputs import StrPath, write_text
from osship.quality.survey import ShipSurvey
from osship.training.presets import Direction, Settings, model_config

FORMAT = 1
RUNS = Path("runs")
BUILTIN = "builtin"
"""The name of the shipgan run that comes with the package."""
LIBRARIES = ("torch", "pytorch-lightning", "numpy", "pillow")


class Origin(BaseModel):
    """One source of training images."""

    name: str
    modality: Modality
    images: int
    licence: str


class RunConfig(BaseModel):
    """config.yaml: all that decides the result."""

    format: int = FORMAT
    model: str
    direction: Direction
    directions: list[Direction]
    """The directions that the run can translate."""
    preset: str
    seed: NonNegativeInt = 0
    steps: PositiveInt | None = None
    """Where training stops, unless `minutes` is set."""
    minutes: PositiveFloat | None = None
    schedule_steps: PositiveInt | None = None
    """The steps over which the learning rate runs its course."""
    settings: Settings
    inputs: dict[Modality, list[Path]] = {}
    classes: list[str] = []
    origins: list[Origin] = []
    ships: ShipSurvey = ShipSurvey()
    """Of the SAR training images."""
    drawn: bool = False
    imported_from: str | None = None
    """Set where the run has a generator alone, and no images or checkpoint."""
    stretch: str = STRETCH_RULE
    versions: dict[str, str] = {}

    def share_done(self, state: "RunState") -> float:
        if self.minutes:
            return state.seconds / (60 * self.minutes)
        return state.steps / (self.steps or 1)


class Kept(BaseModel):
    """The step whose generator is kept for one direction, and its validation score."""

    step: int
    score: float


class RunState(BaseModel):
    """state.json: how far training has come. `stopped` means NaN or collapse."""

    status: Literal["unfinished", "finished", "stopped"] = "unfinished"
    steps: int = 0
    seconds: float = 0.0
    parameters: dict[str, int] = {}
    kept: dict[Direction, Kept] = {}
    collapsed_validations: int = 0
    hardware: str = ""
    message: str = ""


class Parts(BaseModel):
    """One modality's images. `validation` picks the checkpoint; `held_out` is for `compare`."""

    train: list[Sample]
    validation: list[Sample]
    held_out: list[Sample]


IMAGE_LISTS = TypeAdapter(dict[Modality, Parts])


def library_versions() -> dict[str, str]:
    return {"osship": __version__} | {name: version(name) for name in LIBRARIES}


@dataclass
class Run:
    folder: Path
    config: RunConfig

    @classmethod
    def open(cls, folder: StrPath) -> "Run":
        if str(folder) == BUILTIN and not Path(folder).exists():
            folder = Path(__file__).parents[1] / BUILTIN
        file = Path(folder) / "config.yaml"
        if not file.is_file():
            raise OsshipError(f"{folder} is not a run: it has no config.yaml")
        with explained(file):
            content = yaml.safe_load(file.read_bytes())
            check_format(file, content, FORMAT)
            return cls(Path(folder), RunConfig.model_validate(content))

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def title(self) -> str:
        return model_config(self.config.model)["title"]

    @property
    def checkpoint_file(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def generator_file(self) -> Path:
        return self.folder / "generator.safetensors"

    def save_config(self) -> None:
        content = self.config.model_dump(mode="json")
        write_text(self.folder / "config.yaml", yaml.safe_dump(content, sort_keys=False))

    def state(self) -> RunState:
        with explained(file := self.folder / "state.json"):
            return RunState.model_validate_json(file.read_bytes())

    def save_state(self, state: RunState) -> None:
        write_text(self.folder / "state.json", state.model_dump_json(indent=2))

    def images(self) -> dict[Modality, Parts]:
        """Empty for an imported run."""
        if self.config.imported_from:
            return {}
        with explained(file := self.folder / "images.json"):
            return IMAGE_LISTS.validate_json(file.read_bytes())

    def save_images(self, images: dict[Modality, Parts]) -> None:
        text = IMAGE_LISTS.dump_json(images, exclude_defaults=True).decode()
        write_text(self.folder / "images.json", text)

    def table(self, name: str) -> list[dict[str, float]]:
        """The rows of metrics.csv or validation.csv, less a last one that is half written."""
        file = self.folder / f"{name}.csv"
        with explained(file):
            lines = file.read_text(encoding="utf-8").split("\n")[:-1] if file.is_file() else []
            return [
                {key: float(text) for key, text in row.items()} for row in csv.DictReader(lines)
            ]

    def sample_grids(self) -> list[Path]:
        return sorted((self.folder / "samples").glob("[0-9]*.jpg"))


def find_runs(folder: Path = RUNS) -> list[Run]:
    """The runs in `folder`, the one that trained last at the end."""
    states = sorted(folder.glob("[!.]*/state.json"), key=lambda file: (file.stat().st_mtime, file))
    return [Run.open(file.parent) for file in states]


def usable_runs(folder: Path = RUNS) -> list[Run]:
    """Those whose training has ended with a generator."""
    runs = find_runs(folder)
    return [r for r in runs if r.state().status != "unfinished" and r.generator_file.is_file()]
