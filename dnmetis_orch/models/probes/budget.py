"""How long a model is timed, and how much of its dataset is kept for that."""

import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from dnmetis_orch.base.host import host_memory

MOST_BATCHES = 4096
_USUAL_POOL_BYTES, _MOST_POOL_BYTES = 256 << 20, 4 << 30
_ENOUGH_SAMPLES = 400  # to hold some of the slowest 1%


def is_a_rate(target: str) -> bool:
    return target in ("throughput", "execute_throughput")


def is_a_mean(target: str) -> bool:
    """Unlike a percentile's, its verdict does not ask how much of the dataset was timed."""
    return is_a_rate(target) or "_mean_ms" in target


class Budget(NamedTuple):
    """`usual_bytes`, or more up to `most_bytes` if that is what `wanted_batches` take."""

    usual_bytes: float
    most_bytes: float
    wanted_batches: int = 0
    most_batches: int = MOST_BATCHES
    has_a_mean: bool = False  # among the targets
    batches_for_a_mean: int = 0

    def for_means(self, samples_in_a_batch: int) -> "Budget":
        enough = math.ceil(_ENOUGH_SAMPLES / samples_in_a_batch)
        wanted = max(self.wanted_batches, enough if self.has_a_mean else 0)
        return self._replace(wanted_batches=wanted, batches_for_a_mean=enough)

    def allows(self, batches: int, size: int) -> bool:
        limit = self.most_bytes if batches <= self.wanted_batches else self.usual_bytes
        return batches <= 1 or (size <= limit and batches <= self.most_batches)


class Timing(NamedTuple):
    """`performance`, as plain values."""

    warmup: int = 10
    iterations: int = 500
    seconds: float = 2
    max_seconds: float | None = None
    pool_mb: float | None = None
    streams: int = 1
    load: Any = None
    check_outputs: bool = True

    def budget(self, targets: Collection[str]) -> Budget:
        if self.pool_mb:
            return Budget(self.pool_mb * 2**20, self.pool_mb * 2**20)
        if not (self.seconds or targets or self.load):  # no more would be timed
            runs = min(self.iterations * self.streams, MOST_BATCHES)
            return Budget(_USUAL_POOL_BYTES, _USUAL_POOL_BYTES, most_batches=runs)
        from dnmetis_orch.judge.statistics import least_trials

        named = (re.match(r"(?:execute|latency|loaded)_p(\d\d)_ms", name) for name in targets)
        needed = max((least_trials(1 - int(n[1]) / 100) for n in named if n), default=0)
        most = max(_USUAL_POOL_BYTES, min(_MOST_POOL_BYTES, host_memory() // 8))
        wanted = needed * 3 // 2  # so that one may be slow
        return Budget(_USUAL_POOL_BYTES, most, wanted, has_a_mean=any(map(is_a_mean, targets)))
