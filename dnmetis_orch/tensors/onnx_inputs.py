"""An ONNX model's inputs, read without running it."""

from pathlib import Path

import onnx

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.tensors.spec import ANY_RANK, Shape


def data_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def shape_of(value: onnx.ValueInfoProto) -> Shape:
    if not value.type.tensor_type.HasField("shape"):
        return ANY_RANK
    return tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else -1
        for d in value.type.tensor_type.shape.dim
    )


def read_onnx(path: Path) -> onnx.ModelProto:
    """Without its external data."""
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise InputError(f"{path}: not a readable ONNX model: {error}") from None


def read_inputs(path: Path) -> list[onnx.ValueInfoProto]:
    if not (inputs := data_inputs(read_onnx(path).graph)):
        raise InputError(f"{path}: not an ONNX model with inputs")
    return inputs


def input_shapes(path: Path) -> dict[str, Shape]:
    return {value.name: shape_of(value) for value in read_inputs(path)}


def is_integer(value: onnx.ValueInfoProto) -> bool:
    return "INT" in onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
