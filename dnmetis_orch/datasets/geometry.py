"""Where an image lies in a model's input, after resizing, cropping and letterboxing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.datasets.image_sizes import Size, centring_shift, inside_letterbox, resized
from dnmetis_orch.datasets.images import ImageDataset
from dnmetis_orch.tensors.spec import Array

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class Geometry:
    """A point of the image is at `point * scale + offset` in the input. Pairs are (x, y)."""

    image_size: tuple[int, int]
    input_size: tuple[int, int]
    scale: tuple[float, float]
    offset: tuple[float, float]

    def to_image(self, points: ArrayLike) -> Array:
        """From the input's pixels to the image's. The last axis is x, y; or x1, y1, x2, y2."""
        given = np.asarray(points, float)
        pairs = given.shape[-1] // 2
        moved: Array = (given - np.tile(self.offset, pairs)) / np.tile(self.scale, pairs)
        return moved


def size_as_decoded(spec: ImageDataset, name: str) -> Size:
    try:
        with Image.open(spec.path / name) as image:
            turns = spec.library == "opencv"
            is_sideways = turns and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
            return (image.width, image.height) if is_sideways else (image.height, image.width)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{spec.path / name}: not a readable image ({error})") from None


def geometry_of(spec: ImageDataset, original: Size) -> Geometry:
    size, scale, offset = original, np.ones(2), np.zeros(2)
    for step in spec.preprocess:
        scaled = resized(step.resize, size) if step.resize else size
        if step.letterbox:
            scaled = inside_letterbox(step.letterbox, size)
        framed = step.letterbox.size if step.letterbox else step.center_crop or scaled
        factor = np.divide(scaled, size)
        shift = [centring_shift(scaled[axis] - framed[axis], spec.library) for axis in (0, 1)]
        size, scale, offset = framed, scale * factor, offset * factor + shift
    (scale_y, scale_x), (top, left) = scale.tolist(), offset.tolist()
    return Geometry(original[::-1], size[::-1], (scale_x, scale_y), (left, top))
