"""Commands that make and check datasets."""

from typing import Any

import click

import osship
from osship.cli import options
from osship.cli.running import Outcome, command


@command("generate-pairs")
@click.option(
    "--run",
    metavar="RUN",
    help="A run, or builtin.  [default: the newest optical-to-SAR run, else builtin]",
)
@options.paths("--optical", "Labelled optical images, instead of the run's")
@click.option("--count", type=options.POSITIVE, default=1000)
@click.option("--size", type=click.IntRange(32, 4096), default=512)
@click.option("--split", default="6:2:2", help="train:val:test.")
@options.seed
@click.option("--gap", type=click.FloatRange(0), default=0.25, help="Within Ships, in beams.")
@click.option("--pool", type=options.POSITIVE, help="Candidates to try.  [default: 3 x count]")
@click.option(
    "--match-scale/--no-match-scale",
    default=None,
    help="Bring ships to their sizes in the run's SAR images.  [default: as the run]",
)
@click.option(
    "--pixel-sizes",
    type=click.FloatRange(0, min_open=True),
    nargs=2,
    metavar="OPTICAL SAR",
    help="Metres a pixel, to match the scale exactly.",
)
@click.option(
    "--margin", type=click.FloatRange(0), help="shipgan: pixels from a return to its box."
)
@options.classes
@options.out("dataset")
@options.devices
@options.overwrite
def generate_pairs(**arguments: Any) -> Outcome:
    """Write aligned optical/SAR pairs with shared labels."""
    made = osship.generate_pairs(**arguments)
    splits = ", ".join(f"{name} {count}" for name, count in made.splits.items())
    left_out = [f"Left out, {reason}: {count}" for reason, count in made.left_out.items()]
    summary = f"{made.pairs} pairs of {made.candidates} candidates ({splits}): {made.dataset}"
    return made, [*left_out, summary, f"Report: {made.report}"]


@command("demo")
@options.out("demo")
@options.overwrite
def demo(**arguments: Any) -> Outcome:
    """Run the whole job on drawn scenes."""
    result = osship.demo(**arguments)
    return result, [f"Report: {result.report}"]
