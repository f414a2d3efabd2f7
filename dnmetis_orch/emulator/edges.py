"""The flags that change what a model takes and gives: float16 inputs and output types."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dnmetis_orch.emulator.failure import AtcFailure, bad_flag, cannot_emulate
from dnmetis_orch.tensors.onnx_graph import all_nodes
from dnmetis_orch.tensors.onnx_inputs import data_inputs

_TYPES = {
    "FP32": TensorProto.FLOAT,
    "FP16": TensorProto.FLOAT16,
    "UINT8": TensorProto.UINT8,
    "INT8": TensorProto.INT8,
}


def _rename(graph: onnx.GraphProto, old: str) -> str:
    """Frees a name at the graph's edge, and returns what the nodes now call that value."""
    new = f"{old}/inner"
    for node in all_nodes(graph):
        node.input[:] = [new if name == old else name for name in node.input]
        node.output[:] = [new if name == old else name for name in node.output]
    return new


def prepend(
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
        prepend(graph, inputs[name], [], TensorProto.FLOAT16)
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
