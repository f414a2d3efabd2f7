"""How a tensor that is not contiguous lies in its storage. All is counted in elements."""

from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from dnmetis_orch.tensors.spec import Shape

_MARGIN = 3  # so that a view starts off any block's edge


class View(NamedTuple):
    storage: Shape
    strides: Shape
    offset: int = 0


@lru_cache
def contiguous(shape: Shape) -> View:
    return View(shape, tuple([*accumulate(shape[:0:-1], mul, initial=1)][: len(shape)][::-1]))


def view_of(shape: Shape, how: str) -> View:
    if how == "transposed" and len(shape) > 1:
        storage, strides, _ = contiguous((*shape[:-2], shape[-1], shape[-2]))
        return View(storage, (*strides[:-2], strides[-1], strides[-2]))
    if how == "sliced" and len(shape) > 1:
        return contiguous((*shape[:-1], shape[-1] + _MARGIN))
    if how == "offset" or not shape:
        size = contiguous((1, *shape)).strides[0]
        return View((_MARGIN + size,), contiguous(shape).strides, _MARGIN)
    storage, strides, _ = contiguous((*shape[:-1], 2 * shape[-1]))
    return View(storage, (*strides[:-1], 2), 1)
