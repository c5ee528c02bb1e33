"""Reading and writing pixels. Inside osship an image is uint8, (H, W) grey or (H, W, 3) RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

from osship.errors import OsshipError

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp"} | TIFF_SUFFIXES
MAX_PIXELS = 1_000_000_000
STRETCH_PERCENTILES = (0.1, 99.9)
STRETCH_RULE = (
    "8-bit values are kept, also when saved in a wider type; others are stretched linearly "
    "between the {} and {} percentiles of each image's valid pixels".format(*STRETCH_PERCENTILES)
)
FILL_VALUES_BELOW = -9998
"""Values such as -9999 and -32768 mean nodata, even where the file does not declare them."""

Image.MAX_IMAGE_PIXELS = None  # `read_header` applies MAX_PIXELS instead.


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (OsshipError, MemoryError):
        raise
    except Exception as error:  # Each codec has exceptions of its own for a damaged file.
        raise OsshipError(f"{path}: unreadable image ({error})") from error


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The stored (width, height) and the EXIF orientation, without decoding the pixels."""
    with _decoding(path):
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages.first
                size, orientation = (page.imagewidth, page.imagelength), page.tags.valueof(274)
        else:
            with Image.open(path) as image:
                # The PNG plugin's own getexif decodes the whole file.
                exif = Image.Image.getexif(image)
                size, orientation = image.size, exif.get(ExifTags.Base.Orientation)
    if not 0 < size[0] * size[1] <= MAX_PIXELS:
        raise OsshipError(f"{path}: {size[0]}x{size[1]} pixels; the limit is {MAX_PIXELS:,}")
    return size, int(orientation) if orientation in range(1, 9) else 1


def exif_moves(orientation: int) -> tuple[bool, bool, bool]:
    """Whether showing a stored image needs a transpose, then a flip of x, then a flip of y."""
    return orientation > 4, orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)


def read_image(path: Path) -> np.ndarray:
    """The image as a viewer shows it. Alpha is dropped; two bands give the first."""
    _, orientation = read_header(path)
    with _decoding(path):
        pixels, nodata = _read_tiff(path) if path.suffix.lower() in TIFF_SUFFIXES else _read(path)
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    transpose, flip_x, flip_y = exif_moves(orientation)
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    pixels = pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
    return np.ascontiguousarray(to_8_bits(pixels, nodata))


def _read(path: Path) -> tuple[np.ndarray, None]:
    with Image.open(path) as image:
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            return imagecodecs.png_decode(path.read_bytes()), None  # Pillow drops the low byte.
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.mode == "P":
            image.apply_transparency()
        return np.array(image if image.mode in (mode, "I", "F") else image.convert(mode)), None


def _read_tiff(path: Path) -> tuple[np.ndarray, float | None]:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        pixels = page.asarray()
        if page.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = ~pixels
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        nodata = page.tags.valueof("GDAL_NODATA")
    return np.abs(pixels) if np.iscomplexobj(pixels) else pixels, nodata and float(nodata)


def to_8_bits(pixels: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """Apply STRETCH_RULE. Nodata, NaN and infinities stay out of it and become 0."""
    if pixels.dtype == np.uint8:
        return pixels
    values = pixels.astype(np.float32)
    valid = np.isfinite(values) & (values > FILL_VALUES_BELOW)
    if nodata is not None:
        valid &= pixels != nodata
    if not valid.any():
        return np.zeros(pixels.shape, np.uint8)
    low, high = _stretch_limits(values[valid], pixels.dtype.kind == "f")
    values[~valid] = low
    values -= low
    values *= 255 / (high - low)
    return values.clip(0, 255, out=values).round(out=values).astype(np.uint8)


def _stretch_limits(values: np.ndarray, is_float: bool) -> tuple[float, float]:
    least, most = float(values.min()), float(values.max())
    values = values[:: values.size // 4_000_000 + 1]
    for white in (1, 255) if is_float else (255, 255 * 257, 255 * 256):
        if least >= 0 and most <= white:
            levels = values * (255 / white)
            if np.abs(levels - levels.round()).max() < 1e-3:
                return 0.0, float(white)
    low, high = np.percentile(values, STRETCH_PERCENTILES)
    if high > low:
        return float(low), float(high)
    return (least, most) if most > least else (least - 1, most + 1)


def as_grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """To (width, height): by area when shrinking, bicubic when enlarging."""
    height, width = image.shape[:2]
    if size == (width, height):
        return image
    shrinks = size[0] * size[1] < width * height
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def pad_to(image: np.ndarray, width: int, height: int, mirror: bool = False) -> np.ndarray:
    """Extend the right and bottom edges to at least this size, with black or a mirror image."""
    right, bottom = max(0, width - image.shape[1]), max(0, height - image.shape[0])
    border = cv2.BORDER_REFLECT_101 if mirror else cv2.BORDER_CONSTANT
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, border) if right or bottom else image


def encode(image: np.ndarray, suffix: str = ".png") -> bytes:
    ordered = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, ordered)[1].tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(image, path.suffix))
