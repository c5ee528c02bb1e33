import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import osship
from osship.data.classes import map_classes
from osship.data.folders import open_folder
from osship.data.ships import window_round
from osship.errors import OsshipError
from tests.helpers import SHARED, needs_shared, put

BOX = (20, 30, 60, 50)
"""In the 200x100 image that `put` writes."""
YOLO = "0 0.2 0.4 0.2 0.2"
DIAMOND = [(20, 40), (40, 30), (60, 40), (40, 50)]


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def voc(shape=None, name="ship", size=(200, 100)):
    shape = shape or tags(bndbox=tags(xmin=20, ymin=30.0, xmax=60, ymax=50))
    return tags(
        annotation=tags(size=tags(width=size[0], height=size[1]), object=tags(name=name) + shape)
    )


def coco(file_name="a.png", **annotation):
    annotation = {"image_id": 0, "category_id": 7, "bbox": [20, 30, 40, 20]} | annotation
    images = [{"id": 0, "file_name": file_name, "width": 200, "height": 100}]
    categories = [{"id": 0, "name": "car"}, {"id": 7, "name": "Boat"}]
    return json.dumps({"images": images, "annotations": [annotation], "categories": categories})


def ships_in(folder, **options):
    (sample,) = open_folder(folder, **options).samples
    return sample.ships


CORNERS = ("left_top", "right_top", "right_bottom", "left_bottom")
DIOR = "".join(
    tags(**{f"x_{c}": x, f"y_{c}": y}) for c, (x, y) in zip(CORNERS, DIAMOND, strict=True)
)
FAIR1M = tags(
    possibleresult=tags(name="Dry Cargo Ship"),
    points="".join(tags(point=f"{x},{y}") for x, y in DIAMOND),
)
LAYOUTS = {
    "yolo": ("train/images/a.png", "train/labels/a.txt", YOLO),
    "yolo by split": ("images/val/a.png", "labels/val/a.txt", YOLO),
    "yolo beside": ("A b.PNG", "a B.TXT", YOLO),
    "yolo oriented": ("images/a.png", "labels/a.txt", "0 .1 .4 .2 .3 .3 .4 .2 .5"),
    "yolo polygon": ("images/a.png", "labels/a.txt", "0 .1 .4 .2 .3 .3 .4 .25 .45 .2 .5"),
    "voc": ("JPEGImages/a.jpg", "Annotations/a.xml", voc()),
    "voc fair1m": (
        "images/a.tif",
        "labelXml/a.xml",
        tags(annotation=tags(objects=tags(object=FAIR1M))),
    ),
    "dior-r": (
        "JPEGImages-trainval/a.jpg",
        "Annotations/Oriented Bounding Boxes/a.xml",
        voc(tags(robndbox=DIOR)),
    ),
    "dota": (
        "images/a.png",
        "labelTxt/a.txt",
        "imagesource:GF\ngsd:null\n20 40 40 30 60 40 40 50 ship 1",
    ),
    "coco": ("train2017/a.png", "annotations/instances_train2017.json", coco()),
    "coco windows path": ("a.png", "_annotations.coco.json", coco("C:\\data\\a.png")),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_box(tmp_path, name):
    image, label, content = LAYOUTS[name]
    put(tmp_path / image), put(tmp_path / label, content)
    put(tmp_path / ".DS_Store", "x"), put((tmp_path / image).with_name("._a.png"), "x")
    source = open_folder(tmp_path)
    assert (source.format, source.problems) == (name.split()[0], [])
    assert source.samples[0].ships[0].box == pytest.approx(BOX)


@pytest.mark.parametrize("name", ["yolo", "yolo by split", "voc", "dota"])
def test_naming_the_image_folder_finds_the_labels_beside_it(tmp_path, name):
    image, label, content = LAYOUTS[name]
    put(tmp_path / label, content)
    assert ships_in(put(tmp_path / image).parent)[0].box == pytest.approx(BOX)


def test_hrsc_angles_turn_from_x_towards_y(tmp_path):
    box = tags(
        Class_ID=100000013, mbox_cx=100, mbox_cy=50, mbox_w=50, mbox_h=10, mbox_ang=math.atan2(3, 4)
    )
    put(tmp_path / "AllImages/1.bmp")
    put(tmp_path / "Annotations/1.xml", tags(HRSC_Image=tags(HRSC_Objects=tags(HRSC_Object=box))))
    expected = [(83, 31), (123, 61), (117, 69), (77, 39)]
    assert np.allclose(ships_in(tmp_path)[0].outline, expected)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.2 0.4 0.2 0.2\r\n\r\n",
        "0\t0.2\t0.4\t0.2\t0.2",
        "0,0.2,0.4,0.2,0.2\n,,,,",
        "0, 0.2, 0.4, 0.2, 0.2",
        "0;0,2;0,4;0,2;0,2",
        "0 0,2 0,4 0,2 0,2",
        "Ships of 2026\nclass x y w h\n0.0 2e-1 .4 0.2 0.2",
        "# a note\n0 0.2 0.4 0.2 0.2 0.93",
        f"{YOLO}\n{YOLO}",
    ],
)
def test_text_labels_as_people_save_them(tmp_path, text):
    put(tmp_path / "a.png"), put(tmp_path / "a.txt", text)
    assert [ship.box for ship in ships_in(tmp_path)] == [pytest.approx(BOX)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", f"{YOLO}\n0 0.2 0.4 0.2", "line 2: 4 fields"),
        ("a.txt", f"{YOLO}\n0 0.2 x 0.2 0.2", "line 2: 'x' is not a number"),
        ("a.txt", "0 nan 0.4 0.2 0.2", "line 1: .* finite"),
        ("a.txt", "0 40 40 40 20", "look like pixels"),
        ("a.txt", "not labels", "line 1: text, but no label rows"),
        ("a.txt", YOLO.encode("utf-16"), "can't decode"),
        ("a.xml", voc()[:-5], "malformed XML: .*line 1"),
        ("a.xml", voc("<bndbox/>"), "object 1: no complete box"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "ship">]>' + voc(name="&e;"), "EntitiesForbidden"),
        ("x.json", coco(bbox=[1, 2]), "annotation 1: bbox is not four numbers"),
        ("x.json", coco()[:-3], "line 1 column"),
    ],
)
def test_a_malformed_label_is_named_and_never_means_no_ships(tmp_path, name, content, cause):
    put(tmp_path / "a.png"), put(tmp_path / name, content)
    source = open_folder(tmp_path)
    assert source.samples[0].ships is None
    with pytest.raises(OsshipError, match=f"{name}.*{cause}"):
        raise OsshipError(source.problems[0])


def test_equal_stems_keep_their_own_labels(tmp_path):
    for split in ("train", "val", "test"):
        put(tmp_path / "images" / split / "a.png")
    put(tmp_path / "labels/train/a.txt", YOLO), put(tmp_path / "labels/val/a.txt", "")
    found = {sample.path.parent.name: sample.ships for sample in open_folder(tmp_path).samples}
    assert (len(found["train"]), found["val"], found["test"]) == (1, (), None)


def test_the_oriented_copy_of_the_labels_wins(tmp_path):
    image, label, content = LAYOUTS["dior-r"]
    put(tmp_path / image), put(tmp_path / label, content)
    put(tmp_path / "Annotations/Horizontal Bounding Boxes/a.xml", voc())
    assert list(ships_in(tmp_path)[0].outline) == DIAMOND


def test_classes_are_mapped_dropped_and_overridden(tmp_path):
    put(tmp_path / "images/a.png")
    put(tmp_path / "labels/a.txt", "\n".join(f"{n} 0.{n + 2} 0.4 0.1 0.2" for n in range(3)))
    assert "have no names" in open_folder(tmp_path).problems[0]
    put(tmp_path / "data.yaml", "train: E:\\x\\images\nnames: [dock, Boat, Ships]")
    assert [ship.cluster for ship in ships_in(tmp_path)] == [False, True]
    assert open_folder(tmp_path).dropped == {"dock": 1}
    assert [ship.cluster for ship in ships_in(tmp_path, classes=["DOCK=ships"])] == [True]


def test_vessel_names():
    vessels = ["ship", "Motorboat", "other-ship", "Warship", "Fishing_Boat", "Tugboat", "VESSEL"]
    vessels += [str(100000000 + number) for number in range(1, 34)]
    others = ["airship", "harbor", "Cargo Truck", "ship wake", "shipyard", "storage-tank", "3"]
    assert map_classes(vessels + others) == dict.fromkeys(vessels, False)
    assert map_classes(["ships"]) == {"ships": False}


@given(st.floats(-0.3, 1.3), st.floats(-0.3, 1.3), st.floats(0.01, 1), st.floats(0.01, 1))
def test_boxes_are_clipped_to_the_image(tmp_path_factory, x, y, width, height):
    folder = tmp_path_factory.mktemp("clip")
    put(folder / "a.bmp"), put(folder / "a.txt", f"0 {x} {y} {width} {height}")
    corners = np.clip([x - width / 2, y - height / 2, x + width / 2, y + height / 2], 0, 1)
    expected, ships = corners * (200, 100, 200, 100), ships_in(folder)
    if min(expected[2:] - expected[:2]) > 1e-6:
        assert ships[0].box == pytest.approx(expected, abs=1e-6)
    elif min(expected[2:] - expected[:2]) == 0:
        assert ships is None


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_of_the_stored_frame_follow_an_exif_turn(tmp_path, orientation):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[30:50, 20:60] = 255
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    put(tmp_path / "a.xml", voc())
    (sample,) = open_folder(tmp_path).samples
    image = sample.pixels("sar")
    assert image[window_round(sample.ships[0].box, 0, image.shape)].min() > 200


@pytest.mark.parametrize(
    ("image", "stated", "box"),
    [
        ((200, 100), (0, 0), BOX),
        ((200, 100), (300, 300), BOX),
        ((50, 25), (200, 100), (5, 7.5, 15, 12.5)),
    ],
)
def test_a_voc_size_that_disagrees_with_the_image(tmp_path, image, stated, box):
    put(tmp_path / "a.png", size=image), put(tmp_path / "a.xml", voc(size=stated))
    assert ships_in(tmp_path)[0].box == pytest.approx(box)


def test_inspect_counts_only_images_that_decode(tmp_path):
    put(tmp_path / "a.png"), put(tmp_path / "a.txt", YOLO), put(tmp_path / "b.txt", YOLO)
    put(tmp_path / "b.jpg", put(tmp_path / "b.jpg").read_bytes()[:1500])
    (tmp_path / "loop").symlink_to(tmp_path)
    found = osship.inspect(tmp_path)
    assert (found.images, found.boxes, len(found.problems)) == (1, 1, 1)
    assert "b.jpg: unreadable" in found.problems[0]


@needs_shared
@pytest.mark.parametrize(
    ("folder", "images", "boxes", "dialect"),
    [
        ("ships-google-earth", 894, 2381, "yolo"),
        ("ships-aerial", 600, 1106, "yolo"),
        ("ssdd/train", 928, 2007, "voc"),
        ("real-pairs", 24, 0, "none"),
        ("label-dialects/dota", 2, 531, "dota"),
        ("label-dialects/hrsc", 0, 0, "hrsc"),
        ("label-dialects/dior-r", 0, 0, "dior-r"),
        ("label-dialects/hrsid", 0, 0, "coco"),
    ],
)
def test_published_sets_open_as_they_are(folder, images, boxes, dialect):
    found = osship.inspect(SHARED / folder)
    assert (found.images, found.boxes, found.format) == (images, boxes, dialect)
