"""The command line. Commands only parse and print; heavy imports wait until one runs."""

import click

from osship import __version__
from osship.cli import datasets, inputs, translators, usefulness, watching


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Aligned optical/SAR ship detection datasets from unpaired images.

    \b
    osship train-translator --model shipgan --optical A --sar B
    osship compare
    osship generate-pairs
    """


for module in (inputs, translators, datasets, usefulness, watching):
    for value in vars(module).values():
        if isinstance(value, click.Command):
            main.add_command(value)
