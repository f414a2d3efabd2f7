"""Writing an emulated `.om`: a real header and definition, with ONNX where the kernels would be.

Its tasks partition is text, which native/emulator/program.cpp reads.
"""

import os
import struct
from collections.abc import Iterable

from dnmetis_orch.cann import om
from dnmetis_orch.emulator.failure import AtcFailure
from dnmetis_orch.tensors.spec import Shape, TensorSpec

SYNTHETIC = "dnmetis.synthetic"
FAULTS = "dnmetis.faults"
LIMITS = "dnmetis.limits"
SINGLE_OP = b"dnmetis single operator "  # then a line of JSON
EXTERNAL = b"@"  # the weights partition then names a file beside the .om
_TIMING_DEFAULTS = {
    "latency_us": 0.0,
    "first_us": 0.0,
    "copy_us_per_mb": 0.0,
    "spin_us": 200.0,
    "noise": 0.0,
    "stall_rate": 0.0,
    "stall_factor": 10.0,
    "drift": 0.0,
    "drift_seconds": 5.0,
}


def dims_text(shape: Shape) -> str:
    return " ".join(map(str, (len(shape), *shape)))


def tensor_line(kind: str, spec: TensorSpec, size: int, aipp: tuple[int, int] = (0, 0)) -> str:
    return (
        f"{kind} {spec.dtype.name} {size} {aipp[0]} {aipp[1]} {dims_text(spec.shape)} {spec.name}"
    )


def declared_latency_us(doc: str) -> float:
    return sum(float(w.partition("=")[2]) for w in doc.split() if w.startswith("latency_us="))


def timing_line(declared: str, operator_docs: Iterable[str]) -> str:
    """A vendor's function adds its own `latency_us`, which is how a package can be slower."""
    timing = dict(_TIMING_DEFAULTS)
    for key, _, value in (setting.partition("=") for setting in declared.split()):
        if key not in timing:
            raise AtcFailure("E19999", f"{SYNTHETIC} has no setting {key}")
        timing[key] = float(value)
    timing["latency_us"] += sum(map(declared_latency_us, operator_docs))
    return "timing " + " ".join(map(str, timing.values()))


def _definition(name: str, nodes: list[om.OmNode], attributes: dict[str, str]) -> bytes:
    from dnmetis_orch.cann.om_schema import ModelDefinition

    model = ModelDefinition(name=os.fsencode(name))
    graph = model.graphs.add()
    for node in nodes:
        operator = graph.operators.add(name=node.name.encode(), type=node.kind.encode())
        operator.outputs.add().shape.dims.extend(node.shape)
        if node.gear_order:
            order = operator.attributes.add(key=om.GEAR_ORDER.encode())
            order.value.list.texts.extend(name.encode() for name in node.gear_order)
    for key, text in attributes.items():
        model.attributes.add(key=key.encode()).value.text = os.fsencode(text)
    return bytes(model.SerializeToString())


def om_bytes(
    name: str,
    nodes: list[om.OmNode],
    attributes: dict[str, str],
    weights: bytes,
    lines: list[str],
    *,
    dynamic: bool,
) -> bytes:
    partitions = {
        om.DEFINITION: _definition(name, nodes, attributes),
        om.WEIGHTS: weights,
        om.TASKS: "\n".join(["dnmetis-emulator 1", *lines, ""]).encode(),
    }
    table, offset = struct.pack("<I4x", len(partitions)), 0
    for kind, data in partitions.items():
        table += struct.pack("<I4xQQ", kind, offset, len(data))
        offset += len(data)
    header = struct.pack(
        "<4sII72x32s40xI20s4xQBB62x",
        *(om.MAGIC, om.HEADER_SIZE, om.FORMAT_2, name.encode()[:31], 1, b"1.11.z.0"),
        *(len(table) + offset, dynamic, dynamic),
    )
    return b"".join([header, table, *partitions.values()])
