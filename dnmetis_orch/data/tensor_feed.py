"""Tensors from files, checked exactly: ACL accepts wrong types, layouts and even sizes."""

from collections.abc import Generator, Iterator
from itertools import islice
from math import prod
from pathlib import Path

import numpy as np

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.data.feed import Feed, Sample
from dnmetis_orch.data.index import Index
from dnmetis_orch.tensors.spec import (
    ANY_RANK,
    Array,
    TensorSpec,
    find_tensor,
    is_float,
    read_npy,
    same_layout,
    with_named_type,
)

_FLOATS = {2: "float16", 4: "float32", 8: "float64"}


def _converted(array: Array, spec: TensorSpec, origin: object) -> Array:
    array = with_named_type(array, spec.dtype)
    if array.dtype == spec.dtype:
        return array
    if (
        array.dtype.kind in "biuf"
        or is_float(array.dtype)
        or array.dtype.kind == spec.dtype.kind == "c"
    ):
        with np.errstate(all="ignore"):
            converted = array.astype(spec.dtype)
            if is_float(array.dtype) and is_float(spec.dtype):
                if np.array_equal(np.isfinite(array), np.isfinite(converted)):
                    return converted
            elif np.array_equal(converted.astype(array.dtype), array) and np.array_equal(
                converted, array
            ):
                return converted
    raise InputError(f"{origin}: its {array.dtype} values do not fit the input {spec} without loss")


def fitted(array: Array, spec: TensorSpec, origin: object) -> Array:
    """The array as one sample of this input. It may leave out the batch axis."""
    if not spec.accepts(array.shape):
        if spec.accepts((1, *array.shape)):
            array = array[np.newaxis]
        elif not spec.is_free and same_layout(array.shape, spec.shape):
            array = array.reshape(spec.shape)
        else:
            whole = array.ndim == len(spec.shape) > 0 and spec.accepts((1, *array.shape[1:]))
            hint = "; if each file holds a whole batch, set whole_batches" if whole else ""
            raise InputError(
                f"{origin}: has shape {list(array.shape)}, but one sample of the input is "
                f"{spec}{hint}"
            )
    return _converted(array, spec, origin)


def _likely_cause(size: int, spec: TensorSpec) -> str:
    elements = prod(spec.shape)
    width = size // elements if size % elements == 0 else 0
    causes = []
    if width in (1, 2, 4, 8):
        kind = (
            _FLOATS.get(width, "uint8")
            if is_float(spec.dtype) or (width == 4 and spec.dtype == np.uint8)
            else f"int{8 * width}"
        )
        causes.append(f"it probably holds {kind}, not {spec.dtype}")
    if width and width % spec.dtype.itemsize == 0:
        causes.append(
            f"{'or ' if causes else ''}it holds {width // spec.dtype.itemsize} samples "
            "(see whole_batches)"
        )
    return ", ".join(causes) or "it was probably made for another input size"


def _read_bin(path: Path, spec: TensorSpec) -> Array:
    raw = path.read_bytes()
    if spec.shape == ANY_RANK or spec.shape.count(-1) > 1:
        raise InputError(
            f"{path}: a .bin has no shape, and the input is {spec}; give the model shapes"
        )
    unit = abs(prod(spec.shape)) * spec.dtype.itemsize
    if spec.is_free and (not raw or len(raw) % unit):
        raise InputError(
            f"{path}: has {len(raw)} bytes, but the input {spec} takes a multiple of {unit}"
        )
    if not spec.is_free and len(raw) != unit:
        raise InputError(
            f"{path}: has {len(raw)} bytes, but one sample of the input {spec} takes {unit}; "
            + _likely_cause(len(raw), spec)
        )
    return np.frombuffer(raw, spec.dtype).reshape(spec.shape)


def _from_files(paths: list[Path], spec: TensorSpec) -> Iterator[Array]:
    for path in paths:
        yield (
            fitted(read_npy(path), spec, path)
            if path.suffix.lower() == ".npy"
            else _read_bin(path, spec)
        )


def _from_stack(path: Path, spec: TensorSpec) -> Iterator[Array]:
    stack = read_npy(path, mapped=True)
    step = max(1, (16 << 20) * len(stack) // max(stack.nbytes, 1))
    for start in range(0, len(stack), step):
        # Mapped afresh for each part, so that pages already read do not stay in memory.
        part = read_npy(path, mapped=True)[start : start + step]
        for offset in range(len(part)):
            yield fitted(np.array(part[offset]), spec, f"{path}[{start + offset}]")


def by_input(keys: list[str], specs: list[TensorSpec]) -> list[str]:
    """`keys` in the order of the model's inputs, each of which must be named exactly once."""
    positions = {find_tensor(key, specs, "input"): key for key in keys}
    if missing := [str(spec) for position, spec in enumerate(specs) if position not in positions]:
        raise InputError(f"nothing is given for the input {', '.join(missing)}")
    if len(positions) != len(keys):
        raise InputError(f"one input is named twice, among {', '.join(keys)}")
    return [positions[position] for position in range(len(specs))]


class TensorFeed(Feed):
    def __init__(self, specs: list[TensorSpec], index: Index) -> None:
        super().__init__(specs)
        self._sources = [index.sources[key] for key in by_input(list(index.sources), specs)]
        self._count = len(index.names)

    def samples(self) -> Generator[Sample, None, None]:
        streams = [
            _from_files(source, spec) if isinstance(source, list) else _from_stack(source, spec)
            for source, spec in zip(self._sources, self.specs, strict=True)
        ]
        yield from map(list, islice(zip(*streams, strict=True), self._count))
