"""The few samples that a report shows."""

import heapq
from typing import Generic, TypeVar

T = TypeVar("T")
_KEPT = 6


class Worst(Generic[T]):
    def __init__(self) -> None:
        self._heap: list[tuple[float, str, T]] = []

    def offer(self, badness: float, sample: str, detail: T) -> None:
        if len(self._heap) < _KEPT:
            heapq.heappush(self._heap, (badness, sample, detail))
        elif badness > self._heap[0][0]:
            heapq.heapreplace(self._heap, (badness, sample, detail))

    def first_to_last(self) -> tuple[tuple[str, T], ...]:
        return tuple((sample, detail) for _, sample, detail in sorted(self._heap, reverse=True))
