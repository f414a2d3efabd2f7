"""One execute after another, with the inputs already on the device."""

import math
from typing import TYPE_CHECKING

from dnmetis_orch.measurements import Figure, Rounds
from dnmetis_orch.probes.timing import MOST_SAMPLES, Phase, statistic_figures, statistics
from dnmetis_orch.tensors.spec import Array

if TYPE_CHECKING:
    from dnmetis_orch.probes.bench import Bench


class Execute(Phase):
    source = "execute"
    FIGURES = {
        **statistic_figures(source, "p50"),
        "execute_throughput": Figure("higher", speed=True),
    }

    def time(self, bench: "Bench", count: int, seconds: float) -> Array:
        import numpy as np

        from dnmetis_orch import _core

        lane, timed = bench.lanes[0], []
        parts = max(1, min(len(lane), count // 10))
        count = math.ceil(count / parts)
        for _ in range(parts):
            position = next(bench.turns) % len(lane)
            samples = np.empty(max(count, MOST_SAMPLES // parts if seconds else 0), np.int64)
            lane[position].poison()
            ran = _core.time_execute(lane[position].request, count, seconds / parts, samples)
            self.check_outputs(bench, lane[position], position)
            timed.append(samples[:ran])
        return np.concatenate(timed)

    def series(self, rounds: list[Array], batch: float) -> dict[str, Rounds]:
        milliseconds = [nanoseconds / 1e6 for nanoseconds in rounds]
        rate = Rounds(milliseconds, samples_per_run=batch)
        return {**statistics(self.source, milliseconds), "execute_throughput": rate}
