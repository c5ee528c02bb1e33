"""Drawing a balanced, seeded training set from several sources: `osship manifest`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from osship.console import log, track
from osship.data.folders import open_folder
from osship.data.groups import picture_name
from osship.data.manifests import (
    Manifest,
    PastedEntry,
    Side,
    SourceEntry,
    joined,
    read_manifest,
)
from osship.data.paste import find_berth, occupied
from osship.data.samples import MODALITIES, Modality, Paste, Sample, Source
from osship.errors import OsshipError
from osship.outputs import StrPath, as_paths, write_text
from osship.packaged import packaged_folder

PAPER_COUNT = 1000
PASTED_SHARE: dict[Modality, float] = {"optical": 0.31, "sar": 0.179}
MOST_PASTES = 4


@dataclass
class ManifestResult:
    manifest: Path
    optical: dict[str, int]
    """Images by source."""
    sar: dict[str, int]


def make_manifest(
    optical: Sequence[StrPath] = (),
    sar: Sequence[StrPath] = (),
    *,
    count: int | None = None,
    out: StrPath = "manifest.yaml",
    seed: int = 0,
    recipe: StrPath | None = None,
    root: StrPath = ".",
    locations: Mapping[str, StrPath] | None = None,
    classes: Sequence[str] = (),
    overwrite: bool = False,
) -> ManifestResult:
    """Write a manifest with `count` images of each modality, copy-paste ones included.

    With `recipe` (a packaged name or a file) the sources and counts are the recipe's. Its data
    sets are looked for under `root`, or at `locations[name]`.
    """
    out = Path(out)
    if out.exists() and not overwrite:
        raise OsshipError(f"{out} already exists; choose another --out, or add --overwrite")
    if recipe is not None:
        if optical or sar or count:
            raise OsshipError(
                "--recipe sets the sources and counts; drop --optical, --sar, --count"
            )
        plan = _located(read_manifest(_recipe_file(recipe)), Path(root), locations or {})
    elif optical and sar:
        plan = _balanced_recipe({"optical": optical, "sar": sar}, count, classes)
    else:
        raise OsshipError("give both --optical and --sar, or a --recipe")
    plan = plan.model_copy(update={"seed": seed, "classes": list(classes) or plan.classes})
    manifest = draw_recipe(plan, out.parent)
    write_text(out, manifest.to_yaml())
    optical_counts, sar_counts = (
        {entry.name: len(entry.images) for entry in side.sources} | {"copy-paste": len(side.pasted)}
        for side in (manifest.optical, manifest.sar)
    )
    return ManifestResult(out, optical_counts, sar_counts)


def _recipe_file(recipe: StrPath) -> Path:
    packaged = {file.stem: file for file in packaged_folder("data_manifests").glob("*.yaml")}
    if not Path(recipe).is_file() and str(recipe) not in packaged:
        raise OsshipError(f"no recipe {recipe}; give a file or one of: {', '.join(packaged)}")
    return packaged.get(str(recipe), Path(recipe))


def _located(recipe: Manifest, root: Path, locations: Mapping[str, StrPath]) -> Manifest:
    entries = {e.name.casefold(): e for e in (*recipe.optical.sources, *recipe.sar.sources)}
    present = {path.name.casefold(): Path(path.name) for path in root.iterdir()}
    for entry in entries.values():
        entry.path = joined(root, present.get(str(entry.path).casefold(), entry.path))
    for name, path in locations.items():
        if name.casefold() not in entries:
            raise OsshipError(f"--source {name}: the recipe has no data set of this name")
        entries[name.casefold()].path = Path(path).resolve()
    return recipe


def _distinct(source: Source) -> list[Sample]:
    """One file for each picture, without images that are known to show no ship."""
    pictures: dict[object, Sample] = {}
    for sample in source.samples:
        is_export = ".rf." in sample.path.name
        if sample.ships != ():
            pictures.setdefault(picture_name(sample.path) if is_export else sample.path, sample)
    return list(pictures.values()) or source.samples


def fair_shares(total: int, capacities: Sequence[int]) -> list[int]:
    """Equal shares of `total`; what a small source cannot give goes to the others."""
    shares = [0] * len(capacities)
    for done, index in enumerate(np.argsort(capacities, kind="stable").tolist()):
        shares[index] = min(capacities[index], total // (len(capacities) - done))
        total -= shares[index]
    return shares


def _balanced_recipe(
    paths: dict[Modality, Sequence[StrPath]], count: int | None, classes: Sequence[str]
) -> Manifest:
    sources = {
        modality: [open_folder(p, classes) for p in as_paths(paths[modality])]
        for modality in MODALITIES
    }
    capacities, shares = {}, {}
    for modality, found in sources.items():
        capacities[modality] = [len(_distinct(source)) for source in found]
        labelled = sum(bool(sample.ships) for source in found for sample in source.samples)
        shares[modality] = PASTED_SHARE[modality] if labelled > 1 else 0.0
        if not shares[modality]:
            log.info("The %s images have no ship labels, so they get no copy-paste.", modality)
    most = min(int(sum(capacities[modality]) / (1 - shares[modality])) for modality in MODALITIES)
    if count and count > most:
        log.warning("The sources allow %d images of each modality, not %d.", most, count)
    count = min(count or PAPER_COUNT, most)
    sides = []
    for modality, found in sources.items():
        pasted = round(count * shares[modality])
        names = [source.name for source in found]
        entries = [
            SourceEntry(
                name=source.name if names.count(source.name) == 1 else str(source.path),
                path=source.path if source.path.is_dir() else source.path.parent,
                licence=source.licence,
                count=share,
            )
            for source, share in zip(
                found, fair_shares(count - pasted, capacities[modality]), strict=True
            )
        ]
        sides.append(Side(sources=entries, pasted_count=pasted))
    return Manifest(kind="recipe", optical=sides[0], sar=sides[1])


def draw_recipe(recipe: Manifest, folder: Path) -> Manifest:
    """The manifest, to be kept in `folder`, that a recipe and its seed give."""
    entries = (*recipe.optical.sources, *recipe.sar.sources)
    if missing := [entry.name for entry in entries if not joined(folder, entry.path).is_dir()]:
        raise OsshipError(
            f"the recipe's data sets {', '.join(missing)} were not found. Put folders of these "
            "names in one place and run `osship manifest --recipe RECIPE --root PLACE`, or point "
            "at each with --source NAME=PATH"
        )
    optical, sar = (_draw_side(recipe, modality, folder) for modality in MODALITIES)
    return Manifest(
        kind="manifest", seed=recipe.seed, classes=recipe.classes, optical=optical, sar=sar
    )


def _relative(path: Path, folder: Path) -> Path:
    return Path(os.path.relpath(path, folder.resolve()))


def _draw_side(recipe: Manifest, modality: Modality, folder: Path) -> Side:
    rng = np.random.default_rng([recipe.seed, MODALITIES.index(modality)])
    side, entries, drawn = recipe.side(modality), [], []
    for entry in side.sources:
        source = open_folder(joined(folder, entry.path), recipe.classes)
        for problem in source.problems:
            log.warning("%s", problem)
        pool = _distinct(source)
        if not pool or len(pool) < (entry.count or 0):
            raise OsshipError(f"{source.path}: {len(pool)} usable images, but {entry.count} needed")
        chosen = [pool[index] for index in sorted(rng.permutation(len(pool))[: entry.count])]
        drawn += chosen
        images = [sample.path.relative_to(source.path) for sample in chosen]
        update = {"path": _relative(source.path, folder), "count": None, "images": images}
        entries.append(entry.model_copy(update=update))
    pasted = [
        PastedEntry(
            image=_relative(host.path, folder),
            pastes=[replace(paste, donor=_relative(paste.donor, folder)) for paste in pastes],
        )
        for host, pastes in _plan_pastes(drawn, side.pasted_count or 0, modality, rng)
    ]
    return Side(sources=entries, pasted=pasted)


def _plan_pastes(
    samples: list[Sample], count: int, modality: Modality, rng: np.random.Generator
) -> list[tuple[Sample, list[Paste]]]:
    """Images trade ships in fixed couples, so that copy-paste never chains many into one group."""
    labelled = [sample for sample in samples if sample.ships]
    # Neighbours in this order have ships of like size.
    labelled.sort(key=lambda sample: np.median([ship.area for ship in sample.ships or ()]))
    couples = [labelled[2 * index : 2 * index + 2] for index in rng.permutation(len(labelled) // 2)]
    trades = [trade for couple in couples for trade in (couple, couple[::-1])] * 3
    planned: list[tuple[Sample, list[Paste]]] = []
    for host, donor in track(trades, f"Pasting {modality} ships", max(1, count)):
        if len(planned) == count:
            break
        try:
            taken = occupied(host.pixels(modality), host.ships or ())
        except OsshipError as error:
            log.warning("%s", error)
            continue
        width, height = donor.size
        whole = [s for s in donor.ships or () if s.clipped((1, 1, width - 1, height - 1)) is s]
        pastes = []
        for _ in range(rng.integers(1, MOST_PASTES + 1) if whole else 0):
            ship, transpose = whole[rng.integers(len(whole))], bool(rng.integers(2))
            if shift := find_berth(taken, ship.moved(transpose=transpose), rng):
                pastes.append(Paste(donor.path, ship, transpose, shift))
        if pastes:
            planned.append((host, pastes))
    if len(planned) < count:
        log.warning(
            "There was room for %d of %d %s copy-paste images.", len(planned), count, modality
        )
    return planned
