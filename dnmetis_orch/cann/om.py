"""Reading an `.om` file's header and model definition, without CANN."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dnmetis_orch.base.errors import InputError, explain_os_error
from dnmetis_orch.base.files import LFS_POINTER

MAGIC = b"IMOD"
HEADER_SIZE = 256
FORMAT_2 = 0x20000000
DEFINITION, WEIGHTS, TASKS, HOST_LIBRARIES = 0, 1, 2, 5
_FLOW, _BUNDLE = 3, 5
_GEAR_INPUT = "ascend_mbatch_shape_data"
_LOOKALIKES = (
    (b"PK\x03\x04", "a zip file: an .om2, or a PyTorch checkpoint"),
    (LFS_POINTER, "a Git LFS pointer; run git lfs pull"),
    (b"\x08", "probably an ONNX model; give it the extension .onnx"),
)


@dataclass(frozen=True)
class Partition:
    kind: int
    offset: int
    size: int


@dataclass(frozen=True)
class OmFile:
    name: str
    dynamic: bool
    attributes: dict[str, str]
    op_types: list[str] | None  # None where the file does not tell
    inputs: dict[str, tuple[int, ...]]
    partitions: list[Partition]

    @property
    def soc(self) -> str | None:
        return self.attributes.get("soc_version") or None


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("overlong varint")


def _fields(message: memoryview, wanted: int) -> Iterator[memoryview]:
    """The length-delimited values of one field of a protobuf message."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        if key & 7 == 0:
            _, position = _varint(message, position)
            continue
        size, position = (
            _varint(message, position) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], position)
        )
        if position + size > len(message):
            raise ValueError("truncated field")
        if key == wanted << 3 | 2:
            yield message[position : position + size]
        position += size


def _text(message: memoryview, field: int) -> str:
    return next((bytes(value).decode(errors="replace") for value in _fields(message, field)), "")


class _Operator(NamedTuple):
    name: str
    kind: str
    shape: tuple[int, ...]  # of its first output


def _operator(message: memoryview) -> _Operator:
    shapes = (shape for output in _fields(message, 34) for shape in _fields(output, 3))
    dims, position = [], 0
    for packed in _fields(next(shapes, memoryview(b"")), 1):
        while position < len(packed):
            dim, position = _varint(packed, position)
            dims.append(dim - (1 << 64) if dim >> 63 else dim)
    return _Operator(_text(message, 1), _text(message, 2), tuple(dims))


def _partitions(file: BinaryIO, size: int, tables: int, wide: bool) -> list[Partition]:
    count_format, entry = (
        ("<I4x", struct.Struct("<I12xQ")) if wide else ("<I", struct.Struct("<I4xI"))
    )
    partitions: list[Partition] = []
    offset = HEADER_SIZE
    for _ in range(tables):
        file.seek(offset)
        (count,) = struct.unpack(count_format, file.read(struct.calcsize(count_format)))
        if not 1 <= count <= 64:
            raise ValueError("bad partition count")
        entries = list(entry.iter_unpack(file.read(count * entry.size)))
        offset = file.tell()
        for kind, length in entries:
            partitions.append(Partition(kind, offset, length))
            offset += length
        if offset > size:
            raise ValueError("partitions run past the end")
    return partitions


def _definitions(
    file: BinaryIO, partitions: list[Partition]
) -> tuple[dict[str, str], list[list[_Operator]]]:
    """The attributes, and each graph's operators."""
    attributes: dict[str, str] = {}
    graphs = []
    for partition in partitions:
        if partition.kind != DEFINITION:
            continue
        file.seek(partition.offset)
        model = memoryview(file.read(partition.size))
        for entry in _fields(model, 11):
            for value in _fields(entry, 2):
                if text := _text(value, 2):
                    attributes.setdefault(_text(entry, 1), text)
        for graph in _fields(model, 7):
            graphs.append([_operator(operator) for operator in _fields(graph, 6)])
    return attributes, graphs


def _read(file: BinaryIO, path: Path) -> OmFile:
    header, size = file.read(HEADER_SIZE), os.fstat(file.fileno()).st_size
    if not header.startswith(MAGIC):
        guess = next((what for start, what in _LOOKALIKES if header.startswith(start)), None)
        raise InputError(f"{path}: not an .om file" + (f"; it is {guess}" if guess else ""))
    header = header.ljust(HEADER_SIZE, b"\0")
    version, length32, encrypted, kind, name, models, length64, dynamic = struct.unpack_from(
        "<8xI64xIBxBx32s40xI24xQxB", header
    )
    if size != (stated := HEADER_SIZE + (length64 or length32)):
        raise InputError(
            f"{path}: has {size} bytes, but its header says {stated}; copy or convert it again"
        )
    tables = max(models, 1) if version >= FORMAT_2 else 1
    partitions: list[Partition] = []
    attributes: dict[str, str] = {}
    graphs: list[list[_Operator]] = []
    if not encrypted and kind not in (_FLOW, _BUNDLE):
        try:
            partitions = _partitions(file, size, tables, wide=length64 != 0)
            attributes, graphs = _definitions(file, partitions)
        except (ValueError, KeyError, IndexError, struct.error):
            pass  # a layout that we do not know: the loader decides whether it is sound
    return OmFile(
        name=name.partition(b"\0")[0].decode(errors="ignore"),
        dynamic=version >= FORMAT_2 and (tables > 1 or dynamic == 1),
        attributes=attributes,
        op_types=[*dict.fromkeys(op.kind for graph in graphs for op in graph if op.kind)] or None,
        inputs={
            op.name: op.shape
            for graph in graphs[:1]
            for op in graph
            if op.kind == "Data" and op.name != _GEAR_INPUT
        },
        partitions=partitions,
    )


def read_om(path: Path) -> OmFile:
    try:
        with path.open("rb") as file:
            return _read(file, path)
    except OSError as error:
        raise InputError(explain_os_error(error)) from None
