"""Translating optical views into candidate pairs. Pixels go straight to disk."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osship.data.groups import picture_key, thumbnail
from osship.data.images import pad_to, write_image
from osship.data.rescaling import ScaleMatch, prepare_view
from osship.data.samples import Modality, Sample
from osship.data.ships import Ship
from osship.data.sources import decode_each
from osship.data.views import View, plan_views
from osship.data.water import land_mask
from osship.pairs.clusters import merge_clusters
from osship.parallel import threaded
from osship.quality.label_checks import check_image
from osship.training.inference import ImageTranslator

SCENE_KINDS = ("offshore", "dense", "inshore")
DENSE_SHIPS = 5
INSHORE_LAND = 0.05
MOST_ENLARGEMENT = 2.0
"""A view that is enlarged more is blurred, and its score falls in proportion."""


@dataclass
class Scene:
    """An optical image that is ready to be translated."""

    optical: np.ndarray
    ships: list[Ship]
    files: tuple[Path, ...]
    picture: object
    """Equal for an exporter's augmented copies."""
    scale: float
    """Its pixels for each pixel of the source."""
    thumbnail: np.ndarray
    """Of the whole source image, for finding near-duplicates."""


@dataclass
class Candidate:
    number: int
    ships: list[Ship]
    files: tuple[Path, ...]
    picture: object
    thumbnail: np.ndarray
    scene: str
    score: float
    scale: float
    passed: int
    invented: int
    inverted: bool


def scratch_image(folder: Path, number: int, modality: Modality) -> Path:
    return folder / f"{number}-{modality}.png"


def plan_candidates(
    samples: Sequence[Sample], size: int, pool: int, seed: int, left_out: Counter[str]
) -> dict[Sample, list[View]]:
    """The views with ships, or a seeded choice of `pool` of them."""
    views = []
    for sample in samples:
        with_ships = [view for view in plan_views(sample, "optical", size) if view.ships()]
        if not with_ships:
            left_out[
                "images without labels" if sample.ships is None else "images with no ship"
            ] += 1
        views += with_ships
    if len(views) > pool:
        left_out["views beyond the candidate pool"] = len(views) - pool
    planned: dict[Sample, list[View]] = {}
    for index in sorted(np.random.default_rng([seed, 0]).permutation(len(views))[:pool]):
        planned.setdefault(views[index].sample, []).append(views[index])
    return planned


def read_scenes(
    planned: dict[Sample, list[View]], size: int, match: ScaleMatch | None, problems: list[str]
) -> Iterator[Scene]:
    def cut(sample: Sample, image: np.ndarray) -> list[Scene]:
        small = thumbnail(image)
        scenes = []
        for view in planned[sample]:
            optical, ships, scale = prepare_view(view, image, size, match)
            picture = (picture_key(sample.path), view.window, sample.pastes)
            scenes.append(Scene(optical, ships, sample.files, picture, scale, small))
        return [scene for scene in scenes if scene.ships]

    for scenes in decode_each(list(planned), "optical", cut, problems, "Translating"):
        yield from scenes


def without_copies(scenes: Iterable[Scene], left_out: Counter[str]) -> Iterator[Scene]:
    seen = set()
    for scene in scenes:
        digest = hashlib.sha1(np.ascontiguousarray(scene.optical).data).digest()
        if digest in seen:
            left_out["exact copies"] += 1
        else:
            seen.add(digest)
            yield scene


def make_candidates(
    scenes: Iterable[Scene],
    translate: ImageTranslator,
    folder: Path,
    size: int,
    gap: float,
    seed: int,
) -> list[Candidate]:
    def finish(item: tuple[int, Scene, np.ndarray]) -> Candidate:
        number, scene, sar = item
        write_image(scratch_image(folder, number, "optical"), pad_to(scene.optical, size, size))
        write_image(scratch_image(folder, number, "sar"), pad_to(sar, size, size))
        ships = merge_clusters(scene.optical, scene.ships, gap)
        check = check_image(sar, ships)
        return Candidate(
            number=number,
            ships=[Ship(ship.box, cluster=ship.cluster) for ship in ships],
            files=scene.files,
            picture=scene.picture,
            thumbnail=scene.thumbnail,
            scene=_kind(scene),
            score=check.score * min(1.0, MOST_ENLARGEMENT / scene.scale),
            scale=scene.scale,
            passed=check.passed,
            invented=len(check.invented),
            inverted=check.inverted,
        )

    translated = (
        (n, scene, translate(scene.optical, scene.ships, seed)) for n, scene in enumerate(scenes)
    )
    return list(threaded(finish, translated))


def _kind(scene: Scene) -> str:
    if land_mask(scene.optical, scene.ships).mean() > INSHORE_LAND:
        return "inshore"
    return "dense" if len(scene.ships) >= DENSE_SHIPS else "offshore"
