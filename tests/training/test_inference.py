import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import osship
from osship.data.drawn import draw_scene, drawn_ships
from osship.data.images import read_image
from osship.errors import OsshipError
from osship.quality.label_checks import check_image
from osship.training.inference import ImageTranslator
from osship.training.presets import build_translator, model_configs, resolve_settings
from osship.training.tensors import to_image, to_tensor
from tests.helpers import contents, noise, put, tiny
from translators.networks import ResnetGenerator


@given(st.integers(1, 700), st.integers(1, 700))
def test_any_size_comes_back_unshifted(width, height):
    identity = nn.Conv2d(3, 3, 1, bias=False)
    nn.init.dirac_(identity.weight)
    image = noise(height, width)
    assert np.array_equal(ImageTranslator(identity, "o2s", 3, 300**2)(image), image)


@pytest.mark.parametrize("model", model_configs())
def test_tiles_leave_no_seam(model):
    """Each tile's own statistics would differ: the left half is calm and the right half rough."""
    torch.manual_seed(0)
    still = {"tau": 0, "bridge_steps": 2} if model == "unsb" else {}
    translator = build_translator(
        model, resolve_settings(model, "quick", tiny(model, width=8) | still)
    )
    network = translator.generator().eval()
    for weight in network.parameters():
        if weight.ndim == 4:
            nn.init.kaiming_normal_(weight, a=2)
    image = np.hstack([noise(256, 512, 3) // 8, noise(256, 512, 3, seed=1)])
    margin = 2.0 if translator.guided else None
    whole, tiled = (
        ImageTranslator(network, "o2s", 3, pixels, margin)(image, drawn_ships(3, 256)).astype(int)
        for pixels in (1024**2, 511 * 1024 // 2)
    )
    error = (tiled - whole).mean(axis=0)
    assert whole.std() > 5
    assert np.abs(np.diff(error))[[287, 575, 863]].max() < 1.5
    if translator.guided:
        assert np.abs(tiled - whole).max() <= 1


def test_translate_writes_every_image_and_counts_the_rest(tmp_path, run):
    for name, size in {
        "a/x.jpg": (33, 21),
        "b/x.png": (9, 70),
        "b/x.bmp": (5, 5),
        "b/y.z.png": (64, 64),
    }.items():
        put(tmp_path / "in" / name, size=size)
    put(tmp_path / "in/broken.png", "not an image")
    result = osship.translate(run, "in", "out")
    shapes = {name: read_image(Path("out", name)).shape for name in contents(Path("out"))}
    assert shapes == {
        "a/x.png": (21, 33),
        "b/x.png.png": (70, 9),
        "b/x.bmp.png": (5, 5),
        "y.z.png": (64, 64),
    }
    assert result.images == 4 and "broken.png" in result.problems[0]
    with pytest.raises(OsshipError, match="already exists"):
        osship.translate(run, "in", "out")
    with pytest.raises(OsshipError, match="is an input image"):
        osship.translate(run, "in/b/y.z.png", "in/b", overwrite=True)
    osship.translate(run, "in/a/x.jpg", "back", direction="s2o")
    assert read_image(Path("back/x.png")).shape == (21, 33, 3)


def test_random_methods_repeat_for_a_seed(shipgan_run):
    translate, image = osship.load_translator(shipgan_run), draw_scene(1, 128, sar=False)
    assert np.array_equal(translate(image, seed=1), translate(image, seed=1))
    assert not np.array_equal(translate(image, seed=1), translate(image, seed=2))
    with pytest.raises(OsshipError, match="o2s only"):
        osship.load_translator(shipgan_run, "s2o")


@pytest.mark.parametrize("with_labels", [True, False])
def test_the_built_in_shipgan_keeps_ships_in_their_boxes(with_labels):
    translate, checks = osship.load_translator("builtin"), []
    for seed in range(12):
        ships = drawn_ships(seed, 512)
        sar = translate(draw_scene(seed, 512, sar=False), ships if with_labels else None)
        checks.append(check_image(sar, ships))
    boxes = sum(len(check.ships) for check in checks)
    assert sum(check.passed for check in checks) >= (0.97 if with_labels else 0.7) * boxes


def test_an_official_checkpoint_becomes_a_run():
    torch.manual_seed(0)
    network = ResnetGenerator(3, 8, 1)
    prefixes = ["1", "4", "7", "10.conv_block.1", "10.conv_block.5", "11", "14", "18"]
    names = [f"model.{prefix}.{kind}" for prefix in prefixes for kind in ("weight", "bias")]
    state = dict(zip(names, network.state_dict().values(), strict=True))
    torch.save(
        state | {"model.2.running_mean": torch.ones(8)},
        "G.pth",
        _use_new_zipfile_serialization=False,
    )
    run, image = osship.import_translator("G.pth", "cyclegan", "s2o").run, noise(40, 48)
    expected = to_image(network(to_tensor([image]))[0].detach(), "optical")
    assert np.abs(osship.load_translator(run)(image).astype(int) - expected).max() <= 1


def test_pickled_code_in_a_checkpoint_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(OsshipError, match=r"G\.pth: .*pickled code"):
        osship.import_translator(put(tmp_path / "G.pth", pickle.dumps(Touch(), 2)), "cut", "o2s")
    assert not (tmp_path / "ran").exists()
