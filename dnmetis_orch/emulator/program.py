"""Writing an emulated `.om`: a real header and definition, with ONNX where the kernels would be.

Its tasks partition is text, which native/emulator/program.cpp reads.
"""

import struct
from collections.abc import Iterable

from dnmetis_orch.cann import om
from dnmetis_orch.emulator.failure import AtcFailure
from dnmetis_orch.tensors.spec import Shape, TensorSpec

SYNTHETIC = "dnmetis.synthetic"
FAULTS = "dnmetis.faults"
LIMITS = "dnmetis.limits"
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


def timing_line(declared: str, operator_docs: Iterable[str]) -> str:
    """A vendor's function adds its own `latency_us`, which is how a package can be slower."""
    timing = dict(_TIMING_DEFAULTS)
    for key, _, value in (setting.partition("=") for setting in declared.split()):
        if key not in timing:
            raise AtcFailure("E19999", f"{SYNTHETIC} has no setting {key}")
        timing[key] = float(value)
    words = (word for doc in operator_docs for word in doc.split())
    timing["latency_us"] += sum(
        float(w.partition("=")[2]) for w in words if w.startswith("latency_us=")
    )
    return "timing " + " ".join(map(str, timing.values()))


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _field(number: int, value: bytes | str) -> bytes:
    data = value.encode(errors="replace") if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _operator(name: str, op_type: str, shape: Shape) -> bytes:
    output = _field(34, _field(3, _field(1, b"".join(map(_varint, shape)))))
    return _field(6, _field(1, name) + _field(2, op_type) + output)


def om_bytes(
    name: str,
    operators: list[tuple[str, str, Shape]],
    attributes: dict[str, str],
    weights: bytes,
    lines: list[str],
    *,
    dynamic: bool,
) -> bytes:
    graph = b"".join(_operator(*operator) for operator in operators)
    entries = b"".join(
        _field(11, _field(1, key) + _field(2, _field(2, value)))
        for key, value in attributes.items()
    )
    partitions = {
        om.DEFINITION: _field(1, name) + _field(7, graph) + entries,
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
