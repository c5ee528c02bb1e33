"""Scoring every translator of one exam in one direction."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import torch

from osship.data.samples import Modality, Sample, in_modality
from osship.data.ships import Ship
from osship.data.sources import decode_each
from osship.data.views import View, best_view
from osship.errors import OsshipError
from osship.quality import metrics, sar_statistics
from osship.quality.backbones import InceptionFeatures, PerceptualDistance
from osship.quality.exams import Exam
from osship.quality.label_checks import check_image
from osship.quality.rows import DO_NOTHING, REAL, Row, interval, rank, resamples
from osship.report.pictures import fitted
from osship.training.inference import ImageTranslator, load_translator
from osship.training.presets import DIRECTIONS, Direction
from osship.training.runs import Run

SHOWN = 5


@dataclass
class Tally:
    """What is kept of one row's images, so that the images themselves need not be."""

    values: defaultdict[str, list] = field(default_factory=lambda: defaultdict(list))
    shown: list[np.ndarray] = field(default_factory=list)

    def add(self, name: str, value: object) -> None:
        self.values[name].append(value)

    def __len__(self) -> int:
        return len(self.values["features"])

    @property
    def features(self) -> np.ndarray:
        return np.stack(self.values["features"])


@dataclass
class Scored:
    direction: Direction
    rows: list[Row]
    pictures: list[tuple[str, list[np.ndarray]]]
    """The columns of Figure 3."""


@dataclass
class Scorer:
    inception: InceptionFeatures
    lpips: PerceptualDistance
    device: torch.device
    size: int
    lpips_limit: int
    problems: list[str]

    def score(self, exam: Exam, direction: Direction) -> Scored:
        runs = [run for run in exam.runs if direction in run.config.directions]
        translators = [load_translator(run, direction, str(self.device)) for run in runs]
        target = DIRECTIONS[direction][1]
        real = self._real(exam.images[target], target)
        inputs, partners, tallies = self._translated(exam, direction, translators)
        if min(len(real), len(tallies[0])) < 2:
            raise OsshipError("a comparison needs at least 2 readable images of each modality")

        names = [(DO_NOTHING, "Do nothing"), *((r.config.model, _title(r, runs)) for r in runs)]
        rows = [Row(*name, direction, len(tallies[0]), len(real)) for name in names]
        replicates = [_fill(row, tally, real) for row, tally in zip(rows, tallies, strict=True)]
        for row in rows:
            row.reference = "partner" if exam.paired else "input"
        for row, run, translator in zip(rows[1:], runs, translators, strict=True):
            row.run = str(run.folder)
            row.train_minutes = None if run.config.imported_from else run.state().seconds / 60
            row.parameters = sum(weight.numel() for weight in translator.network.parameters())
        rank(rows[1:], replicates[1:])

        pictures = [
            ("Input", inputs),
            *((r.title, t.shown) for r, t in zip(rows[1:], tallies[1:], strict=True)),
        ]
        pictures.append(
            ("Real partner", partners) if exam.paired else ("Real, unrelated", real.shown)
        )
        floor = self._floor(exam.spare[target][: len(tallies[0])], real, direction)
        return Scored(direction, [rows[0], floor, *rows[1:]], pictures)

    def _observe(
        self, tallies: list[Tally], images: list[np.ndarray], ships: list[Ship] | None
    ) -> None:
        """Take all that needs no reference image."""
        for tally, image, features in zip(tallies, images, self.inception(images), strict=True):
            tally.add("features", features)
            if len(tally.shown) < SHOWN:
                tally.shown.append(fitted(image))
            if image.ndim == 2:
                tally.add("histograms", sar_statistics.histogram(image))
                tally.add("looks", sar_statistics.equivalent_looks(image))
                if ships is not None:
                    check = check_image(image, ships)
                    tally.add("invented", len(check.invented))
                    tally.values["checks"] += check.ships

    def _real(self, samples: list[Sample], modality: Modality) -> Tally:
        def cut(sample: Sample, image: np.ndarray) -> tuple[np.ndarray, list[Ship] | None]:
            view = best_view(sample, modality, self.size)
            return view.cut(image), view.labels()

        tally = Tally()
        for image, ships in decode_each(samples, modality, cut, self.problems):
            self._observe([tally], [image], ships)
        return tally

    def _translated(
        self, exam: Exam, direction: Direction, translators: list[ImageTranslator]
    ) -> tuple[list[np.ndarray], list[np.ndarray], list[Tally]]:
        """Thumbnails of inputs and references, and a tally for doing nothing and for each run."""
        source, target = DIRECTIONS[direction]
        partners = dict(zip(exam.images[source], exam.images[target], strict=False))

        def cut(sample: Sample, image: np.ndarray) -> tuple[View, np.ndarray, np.ndarray]:
            view = best_view(sample, "sar" if exam.paired else source, self.size)
            pixels = view.cut(image)
            reference = view.cut(partners[sample].pixels(target)) if exam.paired else pixels
            return view, pixels, in_modality(reference, target)

        tallies, inputs, references = [Tally() for _ in range(len(translators) + 1)], [], []
        read = decode_each(exam.images[source], source, cut, self.problems, f"Scoring {direction}")
        for index, (view, image, reference) in enumerate(read):
            outputs = [in_modality(image, target)]
            for tally, translate in zip(tallies[1:], translators, strict=True):
                started = time.perf_counter()
                outputs.append(translate(image, view.labels()))
                tally.add("seconds", time.perf_counter() - started)
            self._observe(tallies, outputs, view.labels())
            self._against(tallies, outputs, reference, with_lpips=index < self.lpips_limit)
            if index < SHOWN:
                inputs.append(fitted(image))
                references.append(fitted(reference))
        return inputs, references, tallies

    def _against(
        self,
        tallies: list[Tally],
        outputs: list[np.ndarray],
        reference: np.ndarray,
        with_lpips: bool,
    ) -> None:
        features = self.lpips.features(reference) if with_lpips else []
        for tally, output in zip(tallies, outputs, strict=True):
            tally.add("ssim", metrics.ssim(output, reference))
            tally.add("psnr", metrics.psnr(output, reference))
            if with_lpips:
                is_same = np.array_equal(output, reference)
                tally.add(
                    "lpips",
                    0.0 if is_same else self.lpips.between(self.lpips.features(output), features),
                )

    def _floor(self, spare: list[Sample], real: Tally, direction: Direction) -> Row:
        """Other real images against the reference; without enough of them, its two halves."""
        others, reference = Tally(), real
        if len(spare) >= max(2, len(real) // 2):
            others = self._real(spare, DIRECTIONS[direction][1])
        if len(others) < 2:
            others, reference = (
                Tally(
                    defaultdict(list, {name: kept[half::2] for name, kept in real.values.items()})
                )
                for half in (0, 1)
            )
        row = Row(REAL, "Real against real", direction, len(others), len(reference))
        if len(reference) >= 2:
            _fill(row, others, reference)
        return row


def _title(run: Run, runs: list[Run]) -> str:
    has_namesake = sum(other.title == run.title for other in runs) > 1
    return f"{run.title} ({run.name})" if has_namesake else run.title


def _fill(row: Row, tally: Tally, real: Tally) -> dict[str, np.ndarray]:
    """Set the row's figures, and return their bootstrap replicates."""
    values, x, y = tally.values, tally.features, real.features
    replicates = {}
    for metric in ("ssim", "psnr", "lpips"):
        if values[metric]:
            setattr(row, metric, float(np.mean(values[metric])))
            replicates[metric] = np.array(values[metric])[resamples(len(values[metric]))].mean(1)
    row.fid, row.kid = metrics.fid(x, y), metrics.kid(x, y)
    draws = zip(resamples(len(x)), resamples(len(y), stream=1), strict=True)
    both = np.array([(metrics.fid(x[i], y[j]), metrics.kid(x[i], y[j])) for i, j in draws])
    replicates |= {"fid": both[:, 0], "kid": both[:, 1]}
    row.intervals = {
        name: interval(getattr(row, name), drawn) for name, drawn in replicates.items()
    }
    row.lpips_images = len(values["lpips"]) or None
    if values["seconds"]:
        row.images_per_second = 1 / float(np.median(values["seconds"]))
    if values["histograms"]:
        looks = [value for value in values["looks"] if value is not None]
        row.looks = float(np.median(looks)) if looks else None
        row.intensity_distance = sar_statistics.intensity_distance(
            values["histograms"], real.values["histograms"]
        )
    if values["checks"] and values["invented"]:
        row.labels_passed = float(np.mean([check.fault is None for check in values["checks"]]))
        row.ship_contrast = float(np.median([check.contrast for check in values["checks"]]))
        row.invented_per_image = float(np.mean(values["invented"]))
    return replicates
