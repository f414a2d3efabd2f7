"""`--insert_op_conf`, as ONNX operators in front of an input. Only what is certain."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from dnmetis_orch.emulator.edges import prepend
from dnmetis_orch.emulator.failure import AtcFailure, cannot_emulate
from dnmetis_orch.emulator.shapes import Shapes, set_shape
from dnmetis_orch.tensors.aipp import INFO
from dnmetis_orch.tensors.onnx_inputs import data_inputs
from dnmetis_orch.tensors.spec import Shape

STATIC, DYNAMIC, PARAMETERS = 1, 2, 3
_FORMATS = {"RGB888_U8": (3, 3), "YUV400_U8": (4, 1)}  # ACL's number, and channels
_UNDERSTOOD = re.compile(
    r"aipp_mode|input_format|related_input_(rank|name)|src_image_size_[wh]|crop|crop_size_[wh]"
    r"|load_start_pos_[wh]|rbuv_swap_switch|(mean|min|var_reci)_chn_[0-3]|max_src_image_size"
    r"|matrix_r\dc\d|(in|out)put_bias_\d|\w+_padding_size|resize_output_[wh]"  # idle, unswitched
)


class Aipp(NamedTuple):
    position: int
    kind: int
    image_format: int = 0
    info: bytes = b""
    most_bytes: int = 0  # of a dynamic one's batch of images


class _Settings(dict[str, str]):
    def number(self, key: str, default: float = 0) -> float:
        try:
            return float(self.get(key, str(default)).rstrip("f"))
        except ValueError:
            raise AtcFailure("E10052", f"AIPP's {key} is not a number") from None

    def sizes(self, key: str) -> tuple[int, int]:
        return int(self.number(f"{key}_h")), int(self.number(f"{key}_w"))

    def channels(self, key: str, default: float = 0) -> list[float]:
        return [self.number(f"{key}_chn_{channel}", default) for channel in range(4)]

    def is_on(self, key: str) -> bool:
        return self.get(key, "").lower() not in ("", "false", "f", "0", "0.0")


def _position(settings: _Settings, graph: onnx.GraphProto) -> int:
    names = [value.name for value in data_inputs(graph)]
    name, rank = settings.get("related_input_name"), int(settings.number("related_input_rank"))
    if name in names or (not name and 0 <= rank < len(names)):
        return names.index(name) if name else rank
    raise AtcFailure("E10052", f"AIPP is for the input {name or rank}, which the model lacks")


def _source_shape(settings: _Settings, shape: Shape) -> Shape:
    rows, channels, *size = shape
    source = [
        own or other for own, other in zip(settings.sizes("src_image_size"), size, strict=True)
    ]
    if settings.is_on("crop"):
        cropped = [
            own or other for own, other in zip(settings.sizes("crop_size"), size, strict=True)
        ]
        fits = all(
            np.add(settings.sizes("load_start_pos"), cropped) <= settings.sizes("src_image_size")
        )
    else:
        cropped, fits = source, True
    if cropped != size or not fits:
        raise AtcFailure(
            "E10052", f"AIPP does not make the model's {size} from an image of {source}"
        )
    return (rows, *source, channels)


def _info(settings: _Settings, image_format: int) -> bytes:
    sizes = {
        key: settings.sizes(key)[::-1] for key in ("src_image_size", "load_start_pos", "crop_size")
    }
    return INFO.pack(
        *(image_format, *sizes["src_image_size"]),
        *(settings.is_on("crop"), *sizes["load_start_pos"], *sizes["crop_size"]),
        *[0] * 9,  # resizing, padding and the colour switch
        settings.is_on("rbuv_swap_switch"),
        *[0] * 17,
        *map(int, settings.channels("mean")),
        *settings.channels("min"),
        *settings.channels("var_reci", 1),
    )


def _dynamic(settings: _Settings, position: int, flags: dict[str, str], shapes: Shapes) -> Aipp:
    """The graph stays as it is: the engine applies the settings of each run."""
    if (most_bytes := int(settings.number("max_src_image_size"))) <= 0:
        raise AtcFailure("E10052", "a dynamic AIPP needs max_src_image_size")
    if flags.get("input_format", "NCHW") != "NCHW" or len(shapes.inputs[position]) != 4:
        raise cannot_emulate("AIPP for an input other than NCHW")
    return Aipp(position, DYNAMIC, most_bytes=most_bytes)


def apply_aipp(graph: onnx.GraphProto, flags: dict[str, str], shapes: Shapes) -> Aipp:
    text = re.sub("#.*", "", Path(flags["insert_op_conf"]).read_text("utf-8-sig", errors="replace"))
    settings = _Settings(re.findall(r"""(\w+)\s*:\s*["']?([^\s"',;{}]*)""", text))
    position = _position(settings, graph)
    if settings.get("aipp_mode") == "dynamic":
        return _dynamic(settings, position, flags, shapes)
    others = [key for key in settings if settings.is_on(key) and not _UNDERSTOOD.fullmatch(key)]
    others = [key for key in others if key != "aipp_op"]
    if text.count("aipp_op") > 1 or others or settings.get("input_format") not in _FORMATS:
        raise cannot_emulate(
            f"AIPP other than one crop, swap and normalise of {' or '.join(_FORMATS)}"
        )
    (image_format, channels), shape = _FORMATS[settings["input_format"]], shapes.inputs[position]
    swaps, crops = settings.is_on("rbuv_swap_switch"), settings.is_on("crop")
    is_nchw = flags.get("input_format", "NCHW") == "NCHW" and len(shape) == 4
    if not is_nchw or shape[1] != channels or (swaps and channels == 1):
        raise cannot_emulate(f"AIPP for an input other than NCHW with {channels} channels")
    if min(shape[2:]) < 0 and (crops or any(settings.sizes("src_image_size"))):
        raise cannot_emulate("AIPP with a size of its own, for an input whose size is free")

    steps: list[tuple[str, list[Any], dict[str, Any]]] = [("Cast", [], {"to": TensorProto.FLOAT})]
    if crops:
        start = settings.sizes("load_start_pos")
        steps.append(("Slice", [start, np.add(start, shape[2:]), [1, 2]], {}))
    if swaps:
        steps.append(("Gather", [[2, 1, 0]], {"axis": 3}))
    if any(mean % 1 for mean in settings.channels("mean")):
        raise AtcFailure("E10052", "AIPP's mean_chn is a whole number; min_chn takes a fraction")
    offsets = np.add(settings.channels("mean"), settings.channels("min"), dtype=np.float32)
    steps += [
        ("Sub", [offsets[:channels]], {}),
        ("Mul", [np.array(settings.channels("var_reci", 1)[:channels], np.float32)], {}),
        ("Transpose", [], {"perm": [0, 3, 1, 2]}),
    ]
    for listed in (shapes.inputs, *shapes.gears):
        listed[position] = _source_shape(settings, listed[position])
    value = data_inputs(graph)[position]
    prepend(graph, value, steps, TensorProto.UINT8)
    set_shape(value, shapes.inputs[position])
    return Aipp(position, STATIC, image_format, _info(settings, image_format))
