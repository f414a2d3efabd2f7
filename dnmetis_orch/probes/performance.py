"""A model's `performance` keys, which the probes that time it share."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from dnmetis_orch.base.fields import Seconds, Section, switchable

if TYPE_CHECKING:
    from dnmetis_orch.probes.pool import Budget

_USUAL_POOL_BYTES, _MOST_POOL_BYTES = 256 << 20, 4 << 30


class Performance(Section):
    warmup: Annotated[int, Field(ge=0, le=10**8)] = 10
    """Untimed runs before each phase."""
    iterations: Annotated[int, Field(ge=1, le=10**8)] = 500
    """The least number of timed runs in each phase."""
    seconds: Seconds = 2
    """The least duration of each phase."""
    max_seconds: Seconds | None = None
    """How long a phase may sample on while a target is unsettled. Default: 30, or as long as a
    p99 needs, up to 150."""
    pool_mb: Annotated[float, Field(gt=0, le=1e7)] | None = None
    """Memory for the batches that are timed, in MiB. Timing takes twice as much. Default: 256, or
    as much as a percentile target needs, up to 4,096 or an eighth of the host's memory."""
    streams: Annotated[int, Field(ge=1, le=32)] = 1
    """Copies of the model that run at once in the `throughput` phase."""
    check_outputs: bool = True
    """Turn off only for a model whose outputs are meant to differ from run to run."""

    def budget(self, targets: Collection[str]) -> "Budget":
        from dnmetis_orch.judge.statistics import least_trials
        from dnmetis_orch.probes.pool import Budget

        if self.pool_mb:
            return Budget(self.pool_mb * 2**20, self.pool_mb * 2**20)
        named = (re.match(r"(?:execute|latency)_p(\d\d)_ms", name) for name in targets)
        needed = max((least_trials(1 - int(n[1]) / 100) for n in named if n), default=0)
        host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        most = max(_USUAL_POOL_BYTES, min(_MOST_POOL_BYTES, host // 8))
        return Budget(_USUAL_POOL_BYTES, most, needed * 3 // 2)  # so that one may be slow


class Timed(Section):
    performance: Annotated[Performance | None, switchable(bool | Performance)] = Field(
        default_factory=Performance
    )
    """`false` skips timing."""

    @property
    def why_untimed(self) -> str | None:
        return None if self.performance else "needs timing; remove performance: false"
