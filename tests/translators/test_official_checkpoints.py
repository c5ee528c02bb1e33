"""State dicts with the official keys and shapes, and pixels that the official generators gave."""

import numpy as np
import pytest
import torch

from translators.official import GENERATORS, convert_generator

PIXELS = {
    ("cyclegan", 9, False): [0.23794, -0.79166, -0.03199, -0.82435, 0.93576, -0.79125],
    ("cyclegan", 6, True): [-0.3101, 0.40868, -0.81148, 0.13481, 0.73992, 0.41368],
    ("cut", 9, False): [0.08721, -0.64364, 0.76172, 0.23687, -0.55124, 0.0456],
    ("cut", 6, True): [0.7396, 0.02555, -0.81178, -0.28877, -0.88476, -0.34982],
}


def checkpoint(model, blocks=9, dropout=False, inputs=3, outputs=3):
    """A generator of width 4. Each convolution is (prefix, weight shape, bias length)."""
    first = 12 if model == "cut" else 10
    end = first + blocks
    layers = [(1, (4, inputs, 7, 7), 4), (4, (8, 4, 3, 3), 8)]
    layers += [(8 if model == "cut" else 7, (16, 8, 3, 3), 16)]
    for block in range(first, end):
        layers += [(f"{block}.conv_block.{i}", (16, 16, 3, 3), 16) for i in (1, 5 + dropout)]
    state = {}
    if model == "cut":
        layers += [(end + 1, (8, 16, 3, 3), 8), (end + 5, (4, 8, 3, 3), 4)]
        layers += [(end + 9, (outputs, 4, 7, 7), outputs)]
        for index, width, side in ((7, 8, 3), (11, 16, 3), (end, 16, 4), (end + 4, 8, 4)):
            state[f"model.{index}.filt"] = torch.ones(width, 1, side, side)
    else:
        layers += [(end, (16, 8, 3, 3), 8), (end + 3, (8, 4, 3, 3), 4)]
        layers += [(end + 7, (outputs, 4, 7, 7), outputs)]
    random = np.random.RandomState(0)
    for prefix, weight, bias in layers:
        for kind, shape in (("weight", weight), ("bias", bias)):
            values = 0.1 * random.standard_normal(shape)
            state[f"model.{prefix}.{kind}"] = torch.tensor(values).float()
    return state


def pixels(state, model):
    sizes, weights = convert_generator(state, model)
    generator = GENERATORS[model](**sizes)
    generator.load_state_dict(weights)
    image = np.random.RandomState(1).uniform(-1, 1, (1, sizes["channels"], 16, 16))
    return generator(torch.tensor(image).float()).flatten()[::150].tolist()


def without(state, *keys):
    return {key: value for key, value in state.items() if key not in keys}


@pytest.mark.parametrize(("model", "blocks", "dropout"), PIXELS)
def test_official_pixels(model, blocks, dropout):
    state = checkpoint(model, blocks, dropout)
    assert pixels(state, model) == pytest.approx(PIXELS[model, blocks, dropout], abs=1e-4)


@pytest.mark.parametrize("model", GENERATORS)
def test_sizes_come_from_the_weights(model):
    sizes, _ = convert_generator(checkpoint(model, blocks=6, inputs=1, outputs=1), model)
    assert sizes == {"channels": 1, "width": 4, "blocks": 6}


@pytest.mark.parametrize("model", GENERATORS)
def test_prefix_order_and_running_statistics_change_nothing(model):
    state = checkpoint(model)
    for norm in ("2", "5", "12.conv_block.2", "12.conv_block.6"):
        state[f"model.{norm}.running_mean"] = torch.ones(4)
        state[f"model.{norm}.running_var"] = torch.ones(4)
        state[f"model.{norm}.num_batches_tracked"] = torch.tensor(7)
    state = {f"module.{key}": state[key] for key in sorted(state)}
    assert pixels(state, model) == pytest.approx(PIXELS[model, 9, False], abs=1e-4)


def test_half_precision_becomes_float32():
    state = {key: value.half() for key, value in checkpoint("cut").items()}
    assert {value.dtype for value in convert_generator(state, "cut")[1].values()} == {torch.float32}


CYCLEGAN, CUT, KERNEL = checkpoint("cyclegan"), checkpoint("cut"), torch.zeros(4, 3, 4, 4)
REFUSED = [
    (CUT, "cyclegan", "Use --model cut"),
    (CYCLEGAN, "cut", "Use --model cyclegan"),
    (CYCLEGAN, "munit", "cyclegan and cut, not for 'munit'"),
    (CYCLEGAN | {"model.2.weight": torch.ones(4)}, "cyclegan", "affine norms"),
    ({"model.model.0.weight": KERNEL}, "cyclegan", "U-Net"),
    ({"model.0.weight": KERNEL}, "cyclegan", "discriminator"),
    ({"module.net.0.weight": KERNEL}, "cut", "discriminator"),
    ({"mlp_0.0.weight": torch.zeros(4, 3)}, "cut", "projection heads"),
    (checkpoint("cyclegan", outputs=1), "cyclegan", "3 in and 1 out"),
    (checkpoint("cut", inputs=1), "cut", "1 in and 3 out"),
    (without(CUT, "model.7.filt", "model.11.filt"), "cut", "one direction only"),
    (without(CUT, "model.30.bias"), "cut", "lacks model.30.bias"),
    (CUT | {"model.40.weight": KERNEL}, "cut", "holds model.40.weight"),
    (CUT | {"model.4.weight": KERNEL}, "cut", "model.4.weight has shape"),
    (CUT | {"model.1.bias": torch.full((4,), torch.nan)}, "cut", "NaN"),
    ({"state_dict": CUT}, "cut", "bare state dict"),
    ({}, "cut", "not a CycleGAN or CUT ResNet generator"),
]


@pytest.mark.parametrize(("state", "model", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusal_names_the_cause(state, model, cause):
    with pytest.raises(ValueError, match=cause):
        convert_generator(state, model)
