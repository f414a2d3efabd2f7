"""Requests on every stream at once, with their copies overlapped."""

import math
from typing import TYPE_CHECKING

from dnmetis_orch.measurements import Figure, Measurement, Rounds
from dnmetis_orch.probes.timing import Phase
from dnmetis_orch.tensors.spec import Array

if TYPE_CHECKING:
    from dnmetis_orch.probes.bench import Bench


_SLOTS = 4


class Throughput(Phase):
    """A round is one row: its requests, and its nanoseconds."""

    source = "throughput"
    otherwise = "another number of streams"
    FIGURES = {source: Figure("higher", speed=True, headline=True)}
    round_seconds = 0.05

    @property
    def least_in_round(self) -> int:
        return 8 * self.settings.streams

    def identity(self) -> object:
        return self.settings.streams

    def prepare(self, bench: "Bench") -> tuple[str, ...]:
        bench.prepare_lanes(self.settings.streams, _SLOTS)
        if bench.job.backend.is_acl and not bench.sessions[0].slots:
            return (
                "output sizes are known only after a run, so throughput has no overlapped copies",
            )
        return ()

    def time(self, bench: "Bench", count: int, seconds: float) -> Array:
        import numpy as np

        from dnmetis_orch import _core

        row = _core.time_throughput(bench.poisoned_requests(), count, seconds)
        for lane in bench.lanes:
            for position, buffers in enumerate(lane[: math.ceil(count / len(bench.lanes))]):
                self.check_outputs(bench, buffers, position)
        return np.array([row])

    def runs_in(self, nanoseconds: Array) -> int:
        return int(nanoseconds[0, 0])

    def series(self, rounds: list[Array], batch: float) -> dict[str, Rounds]:
        return {
            self.source: Rounds([r[:, 1] / r[:, 0] / 1e6 for r in rounds], samples_per_run=batch)
        }

    def measurements(self, rounds: list[Array], batch: float) -> tuple[Measurement, ...]:
        requests, elapsed = map(sum, zip(*(row for (row,) in rounds), strict=True))
        evidence = self.series(rounds, batch)[self.source]
        return (Measurement(self.source, float(1e9 * batch * requests / elapsed), evidence),)
