"""All of a trial's tensors in one block of device memory, with a guard band round each.

The block goes there and back a window at a time, guards included, so the host holds no copy.
"""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dnmetis_orch.operators.routes.device import Device, Memory
from dnmetis_orch.operators.routes.views import View
from dnmetis_orch.tensors.spec import Array, Shape

_ALIGNMENT, _LEAST_GUARD, _MOST_GUARD = 512, 2048, 1 << 20
_BLOCK, _WINDOW = 32, 1 << 22
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Poison(NamedTuple):
    """They differ, or a kernel that ran past both ends would copy one guard onto another unseen."""

    round_inputs: int
    in_outputs: int


# All ones is a NaN in every float type, and 0x5A a large number.
POISONS = (Poison(0xFF, 0x5A), Poison(0x3C, 0xFF))


class Stray(NamedTuple):
    """Bytes that changed beside a buffer."""

    name: str
    offset: int  # of the nearest: negative before the start, else from the end
    length: int
    is_in_padding: bool


@dataclass(slots=True)
class Region:
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    format: str
    initial: Array | None = None  # an input's values
    is_written: bool = False
    fill: float | Array | None = None  # of an output, in place of poison
    ignored: Array | None = None  # the elements of an output that may hold anything
    strided: View | None = None
    origin: Shape | None = None  # where `shape` is a packed format's
    due_shape: Shape | None = None  # that the kernel must give it, where `shape` is only room
    start: int = 0
    size: int = 0
    guard: int = 0
    address: int = 0

    def view(self, stored: Array) -> Array:
        """`stored` is as many bytes as it has."""
        if not self.strided:
            return stored.view(self.dtype).reshape(self.shape)
        strides = [stride * self.dtype.itemsize for stride in self.strided.strides]
        start = self.strided.offset * self.dtype.itemsize if stored.size else 0
        return np.ndarray(self.shape, self.dtype, stored, start, strides)

    def stored(self, poison: int) -> Array | None:
        """What it holds before a launch, in one dim. None for poison alone."""
        if (values := self.fill if self.initial is None else self.initial) is None:
            return None
        if not self.strided:
            array = np.asarray(values).astype(self.dtype, copy=False)
            whole = array if array.shape == self.shape else np.broadcast_to(array, self.shape)
            return whole.reshape(-1)
        stored = np.full(self.size, poison, np.uint8)
        self.view(stored)[...] = values
        return stored.view(self.dtype)

    def part_in(self, window: range) -> tuple[slice, slice]:
        """Its bytes there: from the window's start, and as elements from its own."""
        start, end = max(self.start, window.start), min(self.start + self.size, window.stop)
        if end <= start:
            return slice(0), slice(0)
        elements = ((each - self.start) // self.dtype.itemsize for each in (start, end))
        return slice(start - window.start, end - window.start), slice(*elements)


def _rounded(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def strays(name: str, size: int, before: Array, after: Array, has_padding: bool) -> Iterator[Stray]:
    """`before` and `after` mark the guards' changed bytes. `aclrtMalloc` pads what it gives."""
    padding = _rounded(size, _BLOCK) - size + (_BLOCK if has_padding else 0)
    if before.any():
        yield Stray(name, int(np.flatnonzero(before)[-1]) - len(before), int(before.sum()), False)
    if after.any():
        changed = np.flatnonzero(after)
        yield Stray(
            name, int(changed[0]), int(changed[-1] - changed[0]) + 1, bool(changed[-1] < padding)
        )


class Arena:
    def __init__(self, device: Device) -> None:
        self.device, self._memory, self._workspace = device, Memory(device), Memory(device)
        self._has_padding = not device.soc.startswith("Ascend950")
        self._sent, self._received = np.empty((2, _WINDOW), np.uint8)
        self._places = self._sent.ctypes.data, self._received.ctypes.data
        self._regions: list[Region] = []
        self._inputs_end = self._end = self._workspace_size = 0
        self._workspace_guards = np.empty((2, _LEAST_GUARD), np.uint8)
        self._guard_places = [guard.ctypes.data for guard in self._workspace_guards]

    def lay_out(self, regions: list[Region]) -> None:
        """The inputs come first."""
        self._regions, self._inputs_end, end = regions, 0, 0
        for region in regions:
            storage = region.strided.storage if region.strided else region.shape
            region.size = prod(storage) * region.dtype.itemsize
            region.guard = _rounded(min(max(region.size, _LEAST_GUARD), _MOST_GUARD), _ALIGNMENT)
            region.start = end + region.guard
            end = _rounded(region.start + region.size, _ALIGNMENT) + region.guard
            self._inputs_end = self._inputs_end if region.initial is None else end
        self._end, base = end, self._memory.reserve(end)
        self._windows = [range(at, min(at + _WINDOW, end)) for at in range(0, end, _WINDOW)]
        for region in regions:
            region.address = base + region.start

    def _fill(self, window: range, poison: Poison) -> None:
        sent, inputs = self._sent[: len(window)], max(self._inputs_end - window.start, 0)
        sent[:inputs], sent[inputs:] = poison
        for region, stored in self._stored:
            here, there = region.part_in(window)
            sent[here].view(region.dtype)[:] = stored[there]

    def send(self, poison: Poison) -> None:
        held = ((each, each.stored(poison[each.initial is None])) for each in self._regions)
        self._stored = [(region, stored) for region, stored in held if stored is not None]
        for window in self._windows:
            self._fill(window, poison)
            address = self._memory.address + window.start
            self.device.copy(address, self._places[0], len(window), to_device=True)

    def workspace(self, size: int, poison: Poison) -> int:
        """Its address. It may be large, so it is poisoned on the device; only its guards return."""
        room = _LEAST_GUARD + size + min(max(4 * size, _LEAST_GUARD), _MOST_GUARD)
        self._workspace_size, whole = size, ctypes.c_size_t(room)
        if not size:
            return 0
        address = self._workspace.reserve(whole.value)
        self.device.call("aclrtMemset", ctypes.c_void_p(address), whole, poison.in_outputs, whole)
        return address + _LEAST_GUARD

    def _workspace_strays(self, poison: Poison) -> Iterator[Stray]:
        size, guards = self._workspace_size, self._workspace_guards
        if not size:
            return
        for place, offset in zip(self._guard_places, (0, _LEAST_GUARD + size), strict=True):
            self.device.copy(place, self._workspace.address + offset, _LEAST_GUARD, to_device=False)
        if (changed := guards != poison.in_outputs).any():
            yield from strays("the workspace", size, changed[0], changed[1], self._has_padding)

    def _bring_back(self, poison: Poison) -> tuple[list[Array], Array | None]:
        """The outputs, and marks on any other bytes of the block that have changed."""
        outputs = [(r, np.empty(r.size, np.uint8)) for r in self._regions if r.is_written]
        sent, received, changed = self._sent, self._received, None
        for window in self._windows:
            if len(self._windows) > 1:
                self._fill(window, poison)
            address = self._memory.address + window.start
            self.device.copy(self._places[1], address, len(window), to_device=False)
            for region, stored in outputs:
                here, there = region.part_in(window)
                stored.view(region.dtype)[there] = received[here].view(region.dtype)
                if not region.strided:
                    received[here] = sent[here]
            if _memcmp(*self._places, len(window)):
                changed = np.zeros(self._end, np.uint8) if changed is None else changed
                changed[window.start : window.stop] = sent[: len(window)] != received[: len(window)]
        for region, _ in outputs:
            if region.strided and changed is not None:
                region.view(changed[region.start : region.start + region.size])[...] = 0
        written = [np.asarray(region.view(stored), order="C") for region, stored in outputs]
        for (region, _), array in zip(outputs, written, strict=True):
            if region.ignored is not None:
                array[region.ignored] = 0
        return written, changed

    def receive(self, poison: Poison) -> tuple[list[Array], list[Stray], dict[str, Array]]:
        """What was written, what changed beside the buffers, and the inputs that changed.

        None of a view's elements is marked where only its gaps changed.
        """
        written, changed = self._bring_back(poison)
        found, modified = list(self._workspace_strays(poison)), dict[str, Array]()
        if changed is None:
            return written, found, modified
        for region in self._regions:
            end = region.start + region.size
            before = changed[region.start - region.guard : region.start]
            after = changed[end : _rounded(end, _ALIGNMENT) + region.guard]
            found += strays(region.name, region.size, before, after, self._has_padding)
            if (inside := changed[region.start : end]).any():
                marks = np.ascontiguousarray(region.view(inside)).reshape(-1).view(np.uint8)
                by_element = marks.reshape(-1, region.dtype.itemsize)
                modified[region.name] = np.asarray(by_element.any(axis=1))
        return written, found, modified

    def close(self) -> None:
        self._memory.free()
        self._workspace.free()
