"""Drawing a balanced, seeded training set from several sources: `osship manifest`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from osship.console import log
from osship.data.folders import open_folder, reported
from osship.data.groups import picture_key
from osship.data.manifests import (
    Manifest,
    PastedEntry,
    Side,
    SourceEntry,
    joined,
    read_manifest,
)
from osship.data.samples import MODALITIES, Modality, Sample, Source
from osship.data.trades import plan_pastes
from osship.errors import OsshipError
from osship.outputs import StrPath, as_paths, write_text
from osship.packaged import packaged_folder

PAPER_COUNT = 1000
PASTED_SHARE: dict[Modality, float] = {"optical": 0.31, "sar": 0.179}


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
    for side in (manifest.optical, manifest.sar) if recipe is None else ():
        _trim(side, min(len(manifest.optical), len(manifest.sar)))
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
        if sample.ships != ():
            pictures.setdefault(picture_key(sample.path), sample)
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
                path=source.root,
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
    """Where copy-paste finds too little room, more real images take its place."""
    rng = np.random.default_rng([recipe.seed, MODALITIES.index(modality)])
    side, pools = recipe.side(modality), []
    for entry in side.sources:
        (source,) = reported([open_folder(joined(folder, entry.path), recipe.classes)])
        pool = _distinct(source)
        if len(pool) < (entry.count or 0):
            raise OsshipError(f"{source.path}: {len(pool)} usable images, but {entry.count} needed")
        pools.append([pool[index] for index in rng.permutation(len(pool))])
    chosen = [pool[: entry.count] for pool, entry in zip(pools, side.sources, strict=True)]
    wanted = side.pasted_count or 0
    pasted = [
        PastedEntry(
            image=_relative(host.path, folder),
            pastes=[replace(paste, donor=_relative(paste.donor, folder)) for paste in pastes],
        )
        for host, pastes in plan_pastes(list(chain(*chosen)), wanted, modality, rng)
    ]
    spare = [len(pool) - len(taken) for pool, taken in zip(pools, chosen, strict=True)]
    extras, entries = fair_shares(wanted - len(pasted), spare), []
    for entry, pool, taken, extra in zip(side.sources, pools, chosen, extras, strict=True):
        root = joined(folder, entry.path)
        images = sorted(sample.path.relative_to(root) for sample in pool[: len(taken) + extra])
        update = {"path": _relative(root, folder), "count": None, "images": images}
        entries.append(entry.model_copy(update=update))
    return Side(sources=entries, pasted=pasted)


def _trim(side: Side, count: int) -> None:
    """Copy-paste images go first, since they depend on the others."""
    while len(side) > count:
        largest = max(side.sources, key=lambda entry: len(entry.images))
        (side.pasted or largest.images).pop()
