"""Arrays from files and from users, checked exactly: ACL accepts wrong types and layouts."""

import io
from typing import Any

import numpy as np

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.tensors.spec import Array, TensorSpec, is_float, same_layout


def read_npy(path: Any, *, mapped: bool = False, contents: memoryview | None = None) -> Array:
    source = path if contents is None else io.BytesIO(contents)
    try:
        array = np.load(source, mmap_mode="r" if mapped else None, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not a readable .npy file: {error}") from None
    if not isinstance(array, np.ndarray):
        raise InputError(f"{path}: an .npz archive, not an .npy file")
    return array


def with_named_type(array: Array, dtype: np.dtype[Any]) -> Array:
    """numpy saves ml_dtypes' types as nameless bytes; take those for the type expected."""
    nameless = array.dtype.kind == "V" and array.dtype.names is None
    return array.view(dtype) if nameless and array.itemsize == dtype.itemsize else array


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


def write_npy(path: Any, array: Array) -> None:
    """The format has no names for ml_dtypes' types, and cannot read back some of its guesses."""
    np.save(path, array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}"))
