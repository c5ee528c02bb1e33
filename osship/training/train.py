"""Starting and resuming a training run: `osship train-translator`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from osship.console import log
from osship.data.drawn import NOTICE
from osship.data.samples import MODALITIES, Modality, Source
from osship.data.sources import drawn_source, open_sources, samples_of, why_no_ships
from osship.errors import OsshipError, explained
from osship.outputs import StrPath, as_paths, free_name, is_taken, locked, staged
from osship.quality.survey import survey_ships
from osship.training.holdout import hold_out
from osship.training.loop import fit
from osship.training.presets import (
    build_translator,
    check_direction,
    directions_of,
    resolve_settings,
    translator_class,
)
from osship.training.runs import RUNS, Origin, Run, RunConfig, RunState, find_runs, library_versions
from osship.training.tensors import describe, pick_device
from translators.base import Translator

DEFAULT_MANIFEST = Path("manifest.yaml")
DRAWN_SCENES = 160
DRAWN_SCHEDULE_SHARE = 0.2
"""Drawn scenes are simple, so `quick` needs only this much of its schedule for them."""


@dataclass
class TrainResult:
    run: Path
    model: str
    direction: str
    preset: str
    steps: int | None
    """Steps taken; for a dry run, steps planned (None with a time limit)."""
    parameters: dict[str, int]
    drawn: bool


def train_translator(
    model: str | None = None,
    direction: str | None = None,
    *,
    optical: Sequence[StrPath] = (),
    sar: Sequence[StrPath] = (),
    manifest: StrPath | None = None,
    drawn: bool = False,
    preset: str = "auto",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    overrides: Mapping[str, Any] | None = None,
    classes: Sequence[str] = (),
    devices: str | int = "auto",
    wandb: str = "offline",
    dry_run: bool = False,
    overwrite: bool = False,
) -> TrainResult:
    """Train `model` on unpaired images, into the run folder `out`.

    Without `optical`, `sar` or `manifest` it takes ./manifest.yaml, or else drawn scenes, which
    `drawn` asks for outright. With `resume`, the run's own settings hold; only
    `steps` or `minutes` may change.
    """
    if steps is not None and minutes is not None:
        raise OsshipError("give --steps or --minutes, not both")
    device, inputs = pick_device(devices), named_inputs(optical, sar, manifest)
    if resume and model and out and not is_taken(Path(out)):
        log.info("There is no run at %s yet; starting one.", out)
        resume = False
    if resume:
        run = _run_to_resume(out, model, direction)
        check_unchanged(run, model, direction, preset, seed, inputs, overrides or {})
        if steps or minutes:
            _set_length(run.config, steps, minutes, run.config.schedule_steps)
        translator = _seeded_translator(run.config)
    else:
        inputs = {} if drawn else inputs or default_inputs()
        config = _new_config(model, direction, preset, seed, inputs, overrides or {}, device)
        config.classes = list(classes)
        run = Run(Path(out) if out else free_name(RUNS / f"{model}-{config.direction}"), config)
        if is_taken(run.folder) and not overwrite and not dry_run:
            raise OsshipError(f"{run.folder} already exists; add --resume, or choose another --out")
        translator, sources = _seeded_translator(config), _open_inputs(config)
        _set_length(config, steps, minutes, _schedule_steps(config, sources))
        if not dry_run:
            _create(run, sources, translator, overwrite)
    config, taken = run.config, run.config.steps
    length = f"{config.minutes:g} minutes" if config.minutes else f"{config.steps:,} steps"
    log.info("%s, preset %s, %s, on %s.", run.title, config.preset, length, describe(device))
    if not dry_run:
        with locked(run.folder):
            run.save_config()
            fit(run, translator, device, wandb)
        taken = run.state().steps
    counts = translator.parameter_counts()
    return TrainResult(
        run.folder, config.model, config.direction, config.preset, taken, counts, config.drawn
    )


def named_inputs(
    optical: Sequence[StrPath], sar: Sequence[StrPath], manifest: StrPath | None
) -> dict[Modality, list[Path]]:
    if manifest is not None and (optical or sar):
        raise OsshipError("give --manifest, or --optical and --sar, not both")
    if bool(optical) != bool(sar):
        raise OsshipError("training needs both modalities: give --optical and --sar")
    named = zip(MODALITIES, ([manifest],) * 2 if manifest else (optical, sar), strict=True)
    return {
        modality: [path.absolute() for path in as_paths(paths)]
        for modality, paths in named
        if paths
    }


def default_inputs() -> dict[Modality, list[Path]]:
    return named_inputs((), (), DEFAULT_MANIFEST if DEFAULT_MANIFEST.is_file() else None)


def _new_config(
    model: str | None,
    direction: str | None,
    preset: str,
    seed: int | None,
    inputs: dict[Modality, list[Path]],
    overrides: Mapping[str, Any],
    device: torch.device,
) -> RunConfig:
    if model is None:
        raise OsshipError("name a method with --model, such as --model cyclegan")
    if preset == "auto":
        preset = "paper" if device.type == "cuda" and inputs else "quick"
        log.info("Preset auto takes %s: paper is for a GPU with real data.", preset)
    chosen = check_direction(direction or "o2s")
    if not (served := [directions for directions in directions_of(model) if chosen in directions]):
        raise OsshipError(f"{model} translates from optical to SAR only; use --direction o2s")
    with explained("the options"):
        return RunConfig(
            model=model,
            direction=chosen,
            directions=served[0],
            preset=preset,
            seed=seed or 0,
            settings=resolve_settings(model, preset, overrides),
            inputs=inputs,
            drawn=not inputs,
            versions=library_versions(),
        )


def _open_inputs(config: RunConfig) -> dict[Modality, list[Source]]:
    if config.drawn:
        log.info("%s", NOTICE)
        size = config.settings.data.size
        return {modality: [drawn_source(modality, DRAWN_SCENES, size)] for modality in MODALITIES}
    sources = {m: open_sources(paths, m, config.classes) for m, paths in config.inputs.items()}
    for source in () if config.settings.data.sar_labels else sources["sar"]:
        source.samples = [replace(sample, ships=None) for sample in source.samples]
    is_labelled = any(sample.ships for sample in samples_of(sources["optical"]))
    if not is_labelled and (
        translator_class(config.model).guided or config.settings.data.match_scale
    ):
        raise OsshipError(why_no_ships(sources["optical"]))
    return sources


def _schedule_steps(config: RunConfig, sources: dict[Modality, list[Source]]) -> int:
    schedule, images = config.settings.schedule, max(len(samples_of(s)) for s in sources.values())
    if schedule.steps is None:
        return (schedule.epochs or 1) * math.ceil(images / config.settings.data.batch)
    is_short = config.drawn and config.preset == "quick"
    return math.ceil(schedule.steps * (DRAWN_SCHEDULE_SHARE if is_short else 1))


def _set_length(
    config: RunConfig, steps: int | None, minutes: float | None, schedule_steps: int | None
) -> None:
    """Fewer steps stop early on the preset's schedule, so that a run can be extended exactly."""
    if (steps is not None and steps < 1) or (minutes is not None and not 0 < minutes < math.inf):
        raise OsshipError("--steps and --minutes must be above 0")
    config.minutes = minutes
    config.steps = None if minutes else steps or schedule_steps
    config.schedule_steps = None if minutes else max(steps or 1, schedule_steps or 1)


def _seeded_translator(config: RunConfig) -> Translator:
    torch.manual_seed(config.seed)
    return build_translator(config.model, config.settings)


def _create(
    run: Run, sources: dict[Modality, list[Source]], translator: Translator, overwrite: bool
) -> None:
    run.config.origins = [
        Origin(
            name=source.name, modality=modality, images=len(source.samples), licence=source.licence
        )
        for modality, found in sources.items()
        for source in found
    ]
    with staged(run.folder, "images.json", overwrite) as folder:
        draft = Run(folder, run.config)
        images = {m: hold_out(samples_of(found), m) for m, found in sources.items()}
        run.config.ships = survey_ships(images["sar"].train, run.config.settings.data.box_margin)
        draft.save_images(images)
        draft.save_config()
        draft.save_state(RunState(parameters=translator.parameter_counts()))


def _run_to_resume(out: StrPath | None, model: str | None, direction: str | None) -> Run:
    if out is not None:
        return Run.open(out)
    runs = [
        run
        for run in find_runs()
        if model in (None, run.config.model) and direction in (None, run.config.direction)
    ]
    if not runs:
        raise OsshipError(f"--resume: no matching run in ./{RUNS}; name one with --out")
    return ([run for run in runs if run.state().status == "unfinished"] or runs)[-1]


def check_unchanged(
    run: Run,
    model: str | None,
    direction: str | None,
    preset: str,
    seed: int | None,
    inputs: dict[Modality, list[Path]],
    overrides: Mapping[str, Any],
) -> None:
    """Refuse to go on with a run under other options than it began with."""
    config = run.config
    if config.imported_from:
        raise OsshipError(f"{run.folder} holds only an imported generator, and cannot be trained")

    def real(paths: dict[Modality, list[Path]]) -> dict[Modality, set[Path]]:
        return {modality: {path.resolve() for path in listed} for modality, listed in paths.items()}

    differs = {
        "--model": model not in (None, config.model),
        "--direction": direction not in (None, config.direction),
        "--preset": preset not in ("auto", config.preset),
        "--seed": seed not in (None, config.seed),
        "data": bool(inputs) and real(inputs) != real(config.inputs),
    }
    if overrides and not differs["--model"]:
        sections = config.settings.model_dump()
        now = {f"{name}.{key}": v for name, values in sections.items() for key, v in values.items()}
        named = {k.rpartition(".")[2] for k in overrides}
        rest = {key: value for key, value in now.items() if key.partition(".")[2] not in named}
        differs["--set"] = config.settings != resolve_settings(
            config.model, config.preset, {**overrides, **rest}
        )
    if changed := [option for option, is_changed in differs.items() if is_changed]:
        raise OsshipError(f"{run.folder} was started with other {changed[0]}; choose another --out")
