"""AIPP: from the bytes that a model takes to the tensor that its first layer gets."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec

YUV420SP, XRGB8888, RGB888, YUV400 = 1, 2, 3, 4
INFO = struct.Struct("=3i?3x4i?3x2i?3x4i4?9i3i3i4i4f4f")  # the start of an aclAippInfo


@dataclass(frozen=True)
class StaticAipp:
    """Sizes and places are height first."""

    image_format: int
    source: tuple[int, int]
    crop: tuple[int, int, int, int] | None  # top, left, height, width
    resizes: bool
    padding: tuple[tuple[int, int], tuple[int, int]] | None
    swaps_red_and_blue: bool
    starts_with_alpha: bool
    conversion: tuple[int, ...] | None  # of colours: the matrix, the output and the input biases
    offsets: Array
    scales: Array

    @classmethod
    def from_info(cls, raw: bytes) -> Self:
        values = INFO.unpack(raw)
        image_format, width, height, crops, left, top, crop_width, crop_height = values[:8]
        pads, pad_left, pad_right, pad_top, pad_bottom, converts, swaps, alpha = values[11:19]
        means, minimums, scales = np.array(values[35:], np.float32).reshape(3, 4)
        return cls(
            image_format,
            (height, width),
            (top, left, crop_height, crop_width) if crops else None,
            values[8],
            ((pad_top, pad_bottom), (pad_left, pad_right)) if pads else None,
            swaps,
            alpha,
            values[20:35] if converts else None,
            means + minimums,
            scales,
        )

    def raw_shape(self, rows: int) -> Shape:
        height, width = self.source
        if self.image_format == YUV420SP:
            return rows, height * width * 3 // 2
        return rows, height, width, {XRGB8888: 4, RGB888: 3, YUV400: 1}[self.image_format]

    def _pixels(self, raw: Array, size: tuple[int, ...]) -> Array:
        """NHWC, with the channels in the order that the next steps take."""
        if self.image_format == YUV420SP:
            height, width = (own or other for own, other in zip(self.source, size, strict=True))
            planes = raw.reshape(len(raw), height * 3 // 2, width)
            colour = planes[:, height:].reshape(len(raw), height // 2, width // 2, 2)
            colour = colour[..., ::-1] if self.swaps_red_and_blue else colour
            return np.concatenate(
                [planes[:, :height, :, None], colour.repeat(2, 1).repeat(2, 2)], 3
            )
        if self.image_format == XRGB8888:
            raw = raw[..., 1:] if self.starts_with_alpha else raw[..., :3]
        return raw[..., ::-1] if self.swaps_red_and_blue else raw

    def tensor(self, raw: Array, spec: TensorSpec) -> Array:
        """For the input `spec` of the same model without AIPP."""
        if self.resizes or not YUV420SP <= self.image_format <= YUV400 or len(spec.shape) != 4:
            raise InputError(
                f"cannot work out what this AIPP makes for {spec}; use reference.outputs"
            )
        is_planar = spec.shape[1] in (1, 3) or spec.shape[3] not in (1, 3)
        channels, *size = spec.shape[1:] if is_planar else (spec.shape[3], *spec.shape[1:3])
        pixels = self._pixels(raw, tuple(size)).astype(np.float32)
        if self.crop:
            top, left, *stated = self.crop
            height, width = (own or other for own, other in zip(stated, size, strict=True))
            if min(height, width) < 0:
                raise InputError(
                    f"neither the AIPP nor the reference's input {spec} gives the size to crop to; "
                    "set crop_size_w and crop_size_h"
                )
            pixels = pixels[:, top:, left:][:, :height, :width]
        if self.conversion and pixels.shape[3] == 3:
            *matrix, output_bias, input_bias = np.array(self.conversion, np.float32).reshape(5, 3)
            mixed = (pixels - input_bias) @ np.array(matrix).T
            pixels = np.clip(np.floor(mixed / 256) + output_bias, 0, 255)
        pixels = pixels[..., :channels] if channels > 0 else pixels
        pixels = (pixels - self.offsets[: pixels.shape[3]]) * self.scales[: pixels.shape[3]]
        pixels = np.pad(pixels, ((0, 0), *self.padding, (0, 0))) if self.padding else pixels
        return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2) if is_planar else pixels)
