"""A tensor's name, type and shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dnmetis_orch.base.errors import InputError, suggestion

Array = NDArray[Any]
Shape = tuple[int, ...]
ANY_RANK: Shape = (-2,)


def dtype_of(name: DTypeLike) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        import ml_dtypes  # noqa: F401  (registers its types; slow to import, so only on need)

        return np.dtype(name)


@dataclass(frozen=True)
class TensorSpec:
    """One input or output of a model. A dim of -1 is free, and the shape `(-2,)` is any shape."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", dtype_of(self.dtype))
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))

    def __str__(self) -> str:
        return f'"{self.name}" ({self.dtype} {list(self.shape)})'

    @property
    def is_free(self) -> bool:
        return any(dim < 0 for dim in self.shape)

    @property
    def nbytes(self) -> int:
        return 0 if self.is_free else prod(self.shape) * self.dtype.itemsize

    def accepts(self, shape: Shape) -> bool:
        if self.shape == ANY_RANK:
            return True
        return len(shape) == len(self.shape) and all(
            mine in (-1, given) for mine, given in zip(self.shape, shape, strict=True)
        )


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.name.startswith(("float", "bfloat"))


def same_layout(first: Shape, second: Shape) -> bool:
    """Equal but for dims of 1."""
    return [dim for dim in first if dim != 1] == [dim for dim in second if dim != 1]


def match_tensor(wanted: str, names: Sequence[str]) -> int | None:
    """By name. ACL decorates outputs as `node:0:name`, and TensorFlow's inputs lose their `:0`."""
    if wanted in names:
        return names.index(wanted)
    near = [
        index
        for index, name in enumerate(names)
        if (name.endswith(f":{wanted}") and name.count(":") > 1)
        or name.removesuffix(":0") == wanted.removesuffix(":0")
    ]
    return near[0] if len(near) == 1 else None


def find_tensor(wanted: str, specs: Sequence[TensorSpec], kind: str) -> int:
    """By name, or else by position."""
    names = [spec.name for spec in specs]
    if (index := match_tensor(wanted, names)) is not None:
        return index
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    raise InputError(f'the model has no {kind} "{wanted}"; {suggestion(wanted, names)}')


def read_npy(path: Any, *, mapped: bool = False) -> Array:
    try:
        array = np.load(path, mmap_mode="r" if mapped else None, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not a readable .npy file: {error}") from None
    if not isinstance(array, np.ndarray):
        raise InputError(f"{path}: an .npz archive, not an .npy file")
    return array


def with_named_type(array: Array, dtype: np.dtype[Any]) -> Array:
    """numpy saves ml_dtypes' types as nameless bytes; take those for the type expected."""
    nameless = array.dtype.kind == "V" and array.dtype.names is None
    return array.view(dtype) if nameless and array.itemsize == dtype.itemsize else array
