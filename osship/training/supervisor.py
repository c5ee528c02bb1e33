"""The Lightning callback that feeds, watches, validates and saves a training run."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from osship.console import Bar, duration, log
from osship.training import checkpoints
from osship.training.batches import Batches
from osship.training.checkpoints import Tensors, prefixed, snapshot, under
from osship.training.inference import ImageTranslator
from osship.training.presets import Direction
from osship.training.runs import Kept, Run, RunState
from osship.training.tracking import Tracker
from osship.training.validation import COLLAPSED, Validator, Verdict
from translators.base import Batch, Translator

LOG_EVERY = 10
CHECKPOINT_INTERVAL_S = 120
COLLAPSE_PATIENCE = 3
TIMED_STEPS = 20


class Supervisor(Callback):
    """Set `interrupted` to have it save and stop after the current step."""

    def __init__(
        self, run: Run, model: Translator, batches: Batches, validator: Validator, tracker: Tracker
    ) -> None:
        self.run, self.config, self.model = run, run.config, model
        self.batches, self.validator, self.tracker = batches, validator, tracker
        self.record = RunState(parameters=model.parameter_counts())
        self.best: Tensors = {}
        self.saved: Tensors = {}
        self.interrupted = False
        if run.checkpoint_file.is_file():
            self.saved, note = checkpoints.read_tensors(run.checkpoint_file)
            self.record = RunState.model_validate_json(note)
            model.load_state_dict(under("model", self.saved))
            self.best = under("best", self.saved)
        self.first_step, self.earlier_seconds = self.record.steps, self.record.seconds
        self.bar = Bar(f"Training {run.title}", self.done)

    @property
    def done(self) -> float:
        return self.config.share_done(self.record)

    def __iter__(self) -> Iterator[Batch]:
        """The batch for the next step, until the run is over."""
        while self.done < 1 and self.record.status == "unfinished" and not self.interrupted:
            steps, length = self.record.steps, self.config.schedule_steps
            yield self.batches.at(steps, steps / length if length else self.done)

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        checkpoints.restore_optimisers(trainer.optimizers, under("optimisers", self.saved))
        self.saved = {}
        self.tracker.rewind(self.record.steps)
        self.started = self.checkpointed = time.monotonic()

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        seeds = np.random.SeedSequence([self.config.seed, 2, self.record.steps])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def on_train_batch_end(
        self, trainer: Trainer, _: LightningModule, terms: Any, *__: Any
    ) -> None:
        record, now = self.record, time.monotonic()
        record.steps += 1
        record.seconds = self.earlier_seconds + now - self.started
        validates = record.steps % self.config.settings.schedule.validate_every == 0
        is_last = self.done >= 1
        saves = validates or is_last or self.interrupted
        saves = saves or now - self.checkpointed > CHECKPOINT_INTERVAL_S
        logs = record.steps % LOG_EVERY == 0 or record.steps == 1 or is_last
        self.show_progress()
        if logs or saves:
            losses = {name: float(value) for name, value in terms.items()}
            if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
                return self.stop(f"the loss {broken[0]} is not finite")
            if logs:
                rate = trainer.optimizers[0].param_groups[0]["lr"]
                self.tracker.scalars("metrics", record.steps, losses | {"learning_rate": rate})
                self.run.save_state(record)
        if saves and not all(weight.isfinite().all() for weight in self.model.parameters()):
            return self.stop("the weights are not finite")
        if validates:
            verdicts = self.validate()
            collapsed = any(verdict.collapsed for verdict in verdicts.values())
            record.collapsed_validations = record.collapsed_validations + 1 if collapsed else 0
            if record.collapsed_validations >= COLLAPSE_PATIENCE:
                return self.stop("the generator has collapsed: its output ignores the input")
            self.keep_better(verdicts)
        if saves:
            self.checkpoint(trainer)
        return None

    def show_progress(self) -> None:
        self.bar.show(min(1.0, self.done), f"step {self.record.steps}")
        if self.record.steps - self.first_step == TIMED_STEPS and self.config.steps:
            step_s = (time.monotonic() - self.started) / TIMED_STEPS
            log.info(
                "Expected time: %s.", duration(step_s * (self.config.steps - self.record.steps))
            )

    def validate(self) -> dict[Direction, Verdict]:
        self.model.eval()
        verdicts = {}
        for direction in self.config.directions:
            network = self.model.generator(direction != self.config.direction)
            translate = ImageTranslator.wrap(network, direction, self.config)
            verdicts[direction] = self.validator.judge(translate)
        self.model.train()
        scores = {
            f"{direction}/{name}": getattr(verdict, name)
            for direction, verdict in verdicts.items()
            for name in ("score", "distance", "ships_lost")
            if direction == "o2s" or name == "score"
        }
        self.tracker.scalars("validation", self.record.steps, scores)
        self.tracker.grid(self.record.steps, self.validator.grid(verdicts))
        return verdicts

    def keep_better(self, verdicts: dict[Direction, Verdict]) -> None:
        for direction, verdict in verdicts.items():
            kept = self.record.kept.get(direction)
            if kept is None or verdict.score < kept.score:
                self.record.kept[direction] = Kept(step=self.record.steps, score=verdict.score)
                network = self.model.generator(direction != self.config.direction)
                self.best |= prefixed(direction, snapshot(network.state_dict()))
        checkpoints.write_tensors(self.run.generator_file, self.best)

    def checkpoint(self, trainer: Trainer) -> None:
        tensors = prefixed("model", self.model.state_dict()) | prefixed("best", self.best)
        tensors |= prefixed("optimisers", checkpoints.optimiser_tensors(trainer.optimizers))
        checkpoints.write_tensors(self.run.checkpoint_file, tensors, self.record.model_dump_json())
        self.run.save_state(self.record)
        self.checkpointed = time.monotonic()

    def stop(self, cause: str) -> None:
        kept = self.record.kept.get(self.config.direction)
        if kept and kept.score >= COLLAPSED:
            kept = None
            self.run.generator_file.unlink()
        self.record.status = "stopped"
        self.record.message = f"training stopped at step {self.record.steps}: {cause}. " + (
            f"The generator of step {kept.step} is kept." if kept else "No good generator was seen."
        )
        self.run.save_state(self.record)

    def finish(self) -> None:
        """Let the last step compete too. It stays out of the checkpoint, so the run can go on."""
        if self.record.steps % self.config.settings.schedule.validate_every:
            self.keep_better(self.validate())
        checkpoints.write_tensors(self.run.generator_file, self.best)
        self.record.status = "finished"
        self.run.save_state(self.record)
