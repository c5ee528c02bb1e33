"""The time to translate one 512x512 image, array to array, against the full-size CycleGAN.

    python benchmarks/translate_speed.py [--official CHECKOUT]

The peer is the generator of a checkout of the official CycleGAN code, if one is named; else our
own, run plainly in float32. A network's time does not depend on its weights, so they are random.
"""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import osship
from osship.data.drawn import draw_scene, drawn_ships
from osship.training.inference import ImageTranslator
from osship.training.tensors import describe, to_image, to_tensor
from translators.networks import ResnetGenerator

SCENES = range(500, 506)


def plainly(network: torch.nn.Module, image: np.ndarray, _: object) -> np.ndarray:
    with torch.no_grad():
        return to_image(network(to_tensor([image]).contiguous())[0], "sar")


def main(official: str | None) -> None:
    name, peer = "plain float32 CycleGAN", ResnetGenerator(3, 64, 9)
    if official:
        sys.path.insert(0, official)
        networks = importlib.import_module("models.networks")
        name, peer = "official CycleGAN", networks.define_G(3, 3, 64, "resnet_9blocks", "instance")
    ours = ResnetGenerator(3, 64, 9).to(memory_format=torch.channels_last)
    contenders: dict[str, Callable] = {
        name: partial(plainly, peer.eval()),
        "osship CycleGAN, paper": ImageTranslator(ours.eval(), "o2s", 3, 1024**2),
        "osship shipgan": osship.load_translator("builtin", devices="cpu"),
    }
    seconds: dict[str, list[float]] = {label: [] for label in contenders}
    for seed in SCENES:
        image, ships = draw_scene(seed, 512, sar=False), drawn_ships(seed, 512)
        for label, translate in contenders.items():
            started = time.perf_counter()
            translate(image, ships)
            seconds[label].append(time.perf_counter() - started)
    medians = {label: statistics.median(times[1:]) for label, times in seconds.items()}
    print(describe(torch.device("cpu")))
    for label, median in medians.items():
        print(f"{label:26}{median:8.3f} s{medians[name] / median:8.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--official", metavar="CHECKOUT")
    main(parser.parse_args().official)
