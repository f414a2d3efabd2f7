"""The flags that change what a model takes and gives: AIPP, float16 inputs, output types."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dnmetis_orch.emulator.failure import AtcFailure, bad_flag, cannot_emulate
from dnmetis_orch.emulator.operators import all_nodes
from dnmetis_orch.emulator.shapes import Shapes, set_shape
from dnmetis_orch.tensors.onnx_inputs import data_inputs
from dnmetis_orch.tensors.spec import Shape

_AIPP_FORMATS = {"RGB888_U8": (3, 3), "YUV400_U8": (4, 1)}  # ACL's number, and channels
_TYPES = {
    "FP32": TensorProto.FLOAT,
    "FP16": TensorProto.FLOAT16,
    "UINT8": TensorProto.UINT8,
    "INT8": TensorProto.INT8,
}
STATIC, DYNAMIC = 1, 2


def _rename(graph: onnx.GraphProto, old: str) -> str:
    """Frees a name at the graph's edge, and returns what the nodes now call that value."""
    new = f"{old}/inner"
    for node in all_nodes(graph):
        node.input[:] = [new if name == old else name for name in node.input]
        node.output[:] = [new if name == old else name for name in node.output]
    return new


def _prepend(
    graph: onnx.GraphProto,
    value: onnx.ValueInfoProto,
    steps: list[tuple[str, list[Any], dict[str, Any]]],
    takes: int,
) -> None:
    """Feeds an input through these operators, each with its constants and attributes."""
    inner, current = _rename(graph, value.name), value.name
    steps = [*steps, ("Cast", [], {"to": value.type.tensor_type.elem_type})]
    for position, (op_type, constants, attributes) in enumerate(steps):
        result = inner if position == len(steps) - 1 else f"{inner}{position}"
        names = [f"{result}/{index}" for index in range(len(constants))]
        graph.initializer.extend(
            numpy_helper.from_array(np.asarray(c), n) for c, n in zip(constants, names, strict=True)
        )
        graph.node.insert(
            position, helper.make_node(op_type, [current, *names], [result], **attributes)
        )
        current = result
    value.type.tensor_type.elem_type = takes


def apply_types(graph: onnx.GraphProto, flags: dict[str, str]) -> None:
    inputs = {value.name: value for value in data_inputs(graph)}
    for name in filter(None, flags.get("input_fp16_nodes", "").split(";")):
        if name not in inputs:
            raise AtcFailure("E10016", f"the input {name} is not in the model")
        _prepend(graph, inputs[name], [], TensorProto.FLOAT16)
    if "out_nodes" in flags or ":" in flags.get("output_type", ""):
        raise cannot_emulate("--out_nodes")
    if (wanted := flags.get("output_type")) is None:
        return
    if wanted not in _TYPES:
        raise bad_flag("output_type", f"is one of {', '.join(_TYPES)}")
    for value in graph.output:
        graph.node.append(
            helper.make_node("Cast", [_rename(graph, value.name)], [value.name], to=_TYPES[wanted])
        )
        value.type.tensor_type.elem_type = _TYPES[wanted]


def apply_aipp(graph: onnx.GraphProto, config: Path, shapes: Shapes) -> dict[int, tuple[int, int]]:
    """Returns the AIPP type and image format, by input position."""
    text = re.sub("#.*", "", config.read_text(errors="replace"))
    settings = dict(re.findall(r"(\w+)\s*:\s*([\w.+-]+)", text))

    def number(key: str, default: float = 0) -> float:
        return float(settings.get(key, default))

    def is_on(key: str) -> bool:
        return settings.get(key) in ("true", "1")

    position = int(number("related_input_rank"))
    if settings.get("aipp_mode") == "dynamic":
        return {position: (DYNAMIC, 0)}
    unsupported = (
        text.count("aipp_op") > 1 or is_on("csc_switch") or is_on("padding") or is_on("resize")
    )
    if unsupported or settings.get("input_format") not in _AIPP_FORMATS:
        raise cannot_emulate(
            f"AIPP other than one crop, swap and normalise of {' or '.join(_AIPP_FORMATS)}"
        )
    image_format, channels = _AIPP_FORMATS[settings["input_format"]]
    _, _, height, width = shapes.inputs[position]
    steps: list[tuple[str, list[Any], dict[str, Any]]] = [("Cast", [], {"to": TensorProto.FLOAT})]
    if is_on("crop"):
        top, left = int(number("load_start_pos_h")), int(number("load_start_pos_w"))
        steps.append(("Slice", [[top, left], [top + height, left + width], [1, 2]], {}))
    if is_on("rbuv_swap_switch"):
        steps.append(("Gather", [[2, 1, 0]], {"axis": 3}))
    offsets = [number(f"mean_chn_{c}") + number(f"min_chn_{c}") for c in range(channels)]
    scales = [number(f"var_reci_chn_{c}", 1) for c in range(channels)]
    steps += [
        ("Sub", [np.array(offsets, np.float32)], {}),
        ("Mul", [np.array(scales, np.float32)], {}),
        ("Transpose", [], {"perm": [0, 3, 1, 2]}),
    ]

    def source_shape(shape: Shape) -> Shape:
        size = (
            int(number("src_image_size_h")) or shape[2],
            int(number("src_image_size_w")) or shape[3],
        )
        return (shape[0], *size, channels)

    for listed in (shapes.inputs, *shapes.gears):
        listed[position] = source_shape(listed[position])
    value = data_inputs(graph)[position]
    _prepend(graph, value, steps, TensorProto.UINT8)
    set_shape(value, shapes.inputs[position])
    return {position: (STATIC, image_format)}
