"""From the layouts that kernels work in, back to a plain tensor."""

from math import prod

from dnmetis_orch.cann.operators import ACL_FORMATS
from dnmetis_orch.tensors.spec import Array, Shape

_NAMES = {number: name for name, number in ACL_FORMATS.items()}
_PLAIN = ("NCHW", "ND", "NCDHW", "NC", "NCL")


def is_private(layout: int) -> bool:
    return _NAMES.get(layout & 0xFF) not in (*_PLAIN, "NHWC", "HWCN", "NDHWC")


def _merged(stored: Array, name: str | None, shape: Shape) -> Array | None:
    """Still padded. `shape` is the original, with any channels second."""
    if name == "NC1HWC0" and stored.ndim == 5:
        rows, _, height, width, _ = stored.shape
        return stored.transpose(0, 1, 4, 2, 3).reshape(rows, -1, height, width)
    if name == "FRACTAL_NZ" and stored.ndim >= 4:
        *batch, n1, m1, m0, n0 = stored.shape
        blocks = stored.reshape(-1, n1, m1, m0, n0).transpose(0, 2, 3, 1, 4)
        return blocks.reshape(*batch, m1 * m0, n1 * n0)
    if name == "FRACTAL_Z" and stored.ndim == len(shape) == 4:
        (rows, n1, n0, c0), (height, width) = stored.shape, shape[2:]
        if height * width > 0 and rows == -(-shape[1] // c0) * height * width:  # not in groups
            blocks = stored.reshape(-1, height, width, n1, n0, c0).transpose(3, 4, 0, 5, 1, 2)
            return blocks.reshape(n1 * n0, -1, height, width)
    return None


def to_plain(stored: Array, layout: int, shape: Shape, original: int = 0) -> Array | None:
    """With the original's `shape` and format. None where we cannot tell how."""
    name, is_nhwc = _NAMES.get(layout & 0xFF), _NAMES.get(original) == "NHWC" and len(shape) == 4
    if min(shape, default=0) < 0 or len(shape) > 16:
        return None
    if not is_private(layout):
        if name == "NHWC" and not is_nhwc and stored.ndim == len(shape) == 4:
            is_moved = (stored.shape[0], stored.shape[3], *stored.shape[1:3]) == shape
            stored = stored.transpose(0, 3, 1, 2) if is_moved else stored
        return stored.reshape(shape) if stored.size == prod(shape) else None
    is_nhwc = is_nhwc and name != "FRACTAL_NZ"
    wanted = (shape[0], shape[3], *shape[1:3]) if is_nhwc else shape
    if not stored.size or (padded := _merged(stored, name, wanted)) is None:
        return None
    if name == "NC1HWC0":  # a matrix has a height and a width of 1
        wanted = (*wanted, 1, 1, 1)[: max(4, len(wanted))]
    if padded.ndim != len(wanted) or any(map(int.__lt__, padded.shape, wanted)):
        return None
    cropped = padded[tuple(map(slice, wanted))]
    return (cropped.transpose(0, 2, 3, 1) if is_nhwc else cropped).reshape(shape)
