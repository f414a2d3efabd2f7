"""What the timing phases share: each is timed to its minimums, then on until it is settled."""

import math
import random
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from dnmetis_orch.backends.choice import Backend
from dnmetis_orch.base.fields import Seconds, Section, switchable
from dnmetis_orch.datasets.dataset import Dataset
from dnmetis_orch.measurements import LEAST_ROUNDS, Figure, Measurement, Readings, Rounds
from dnmetis_orch.metrics.reference import Reference
from dnmetis_orch.probes.probe import IsSettled, Probe, Workers
from dnmetis_orch.tensors.spec import Array

if TYPE_CHECKING:
    from dnmetis_orch.backends.buffers import Buffers
    from dnmetis_orch.probes.bench import Bench

MOST_SAMPLES = 1_000_000  # for one round, unless more iterations are asked for
_MOST_RUNS = 4_000_000
_QUANTILES = {"mean": None, "p50": 0.5, "p90": 0.9, "p99": 0.99}


class Performance(Section):
    warmup: Annotated[int, Field(ge=0, le=10**8)] = 10
    """Untimed runs before each phase."""
    iterations: Annotated[int, Field(ge=1, le=10**8)] = 500
    """The least number of timed runs in each phase."""
    seconds: Seconds = 2
    """The least duration of each phase."""
    max_seconds: Seconds = 30
    """How long a phase may sample on while a percentile or a live comparison is unsettled."""
    streams: Annotated[int, Field(ge=1, le=32)] = 1
    """Copies of the model that run at once in the `throughput` phase."""
    check_outputs: bool = True
    """Turn off only for a model whose outputs are meant to differ from run to run."""


class Timed(Section):
    performance: Annotated[Performance | None, switchable(bool | Performance)] = Field(
        default_factory=Performance
    )
    """`false` skips timing."""

    @property
    def why_untimed(self) -> str | None:
        return None if self.performance else "needs timing; remove performance: false"


def statistic_figures(phase: str, headline: str) -> dict[str, Figure]:
    return {
        f"{phase}_{s}_ms": Figure("lower", speed=True, headline=s == headline) for s in _QUANTILES
    }


def statistics(phase: str, milliseconds: list[Array]) -> dict[str, Rounds]:
    return {f"{phase}_{s}_ms": Rounds(milliseconds, q) for s, q in _QUANTILES.items()}


class Phase(Probe, Timed):
    """A phase says how to time one round, and what its rounds come to."""

    reference: Reference | None = None  # for its tolerances

    only_speed = True
    round_seconds: ClassVar[float] = 0.01  # where two sides take turns

    def time(self, bench: "Bench", count: int, seconds: float) -> Array:
        """In the worker: one round of at least this many runs and seconds, in nanoseconds."""
        raise NotImplementedError

    def series(self, rounds: list[Array], batch: float) -> dict[str, Rounds]:
        raise NotImplementedError

    def prepare(self, bench: "Bench") -> tuple[str, ...]:
        """In the worker, before the first round. Returns notes."""
        bench.prepare_lanes()
        return ()

    def runs_in(self, nanoseconds: Array) -> int:
        return len(nanoseconds)

    @property
    def least_in_round(self) -> int:
        return 3

    @property
    def settings(self) -> Performance:
        assert self.performance is not None
        return self.performance

    @property
    def is_on(self) -> bool:
        return self.performance is not None

    def identity(self) -> object:
        return None

    def why_not(
        self, figure: str, name: str | None, dataset: Dataset, backend: Backend
    ) -> str | None:
        return self.why_untimed

    def check_outputs(self, bench: "Bench", buffers: "Buffers", position: int) -> None:
        if self.settings.check_outputs:
            bench.check(
                buffers, position, self.reference or Reference.model_construct(), self.source
            )

    def warm_up(self, bench: "Bench") -> tuple[float, tuple[str, ...]]:
        """In the worker. Returns the samples in one run, and notes."""
        notes = self.prepare(bench)
        if self.settings.warmup:
            self.time(bench, self.settings.warmup * len(bench.lanes), 0)
        return bench.timed_batch, notes

    def measurements(self, rounds: list[Array], batch: float) -> tuple[Measurement, ...]:
        import numpy as np

        return tuple(
            Measurement(name, series.value_of(np.concatenate(series.milliseconds)), series)
            for name, series in self.series(rounds, batch).items()
        )

    def drive(self, workers: Workers, is_settled: IsSettled | None) -> list[Readings]:
        import numpy as np

        from dnmetis_orch.judge.statistics import drift

        batches, notes = zip(*(worker.call(self.warm_up) for worker in workers), strict=True)
        for sides in self._in_turns(workers) if len(workers) > 1 else self._alone(workers):
            so_far = map(self.measurements, sides, batches)
            if not is_settled or is_settled([Readings(side) for side in so_far]):
                break
        results = []
        for rounds, batch, said in zip(sides, batches, notes, strict=True):
            median = self.series(rounds, batch).get(f"{self.source}_p50_ms")
            results.append(
                Readings(
                    self.measurements(rounds, batch),
                    said,
                    timed_runs={self.source: sum(map(self.runs_in, rounds))},
                    nanoseconds={self.source: np.concatenate(rounds)},
                    drift={self.source: drift(np.concatenate(median.milliseconds))}
                    if median
                    else {},
                )
            )
        return results

    def _stop_time(self, workers: Workers) -> float:
        """Sampling on must not turn an inconclusive case into one that timed out."""
        now = time.monotonic()
        return now + min(self.settings.max_seconds, (workers[0].deadline - now) / 2)

    def _alone(self, workers: Workers) -> Iterator[list[list[Array]]]:
        """Yields each side's rounds whenever they are worth a look."""
        started, stop = time.monotonic(), self._stop_time(workers)
        rounds = [workers[0].call(self.time, self.settings.iterations, self.settings.seconds)]
        while True:
            yield [rounds]
            runs, now = sum(map(self.runs_in, rounds)), time.monotonic()
            # Doubling keeps the looks few, and each look is a chance of a wrong verdict.
            more = min(runs, int((stop - now) * runs / (now - started)), _MOST_RUNS - runs)
            if more < 1:
                return
            rounds.append(workers[0].call(self.time, more, 0))

    def _in_turns(self, workers: Workers) -> Iterator[list[list[Array]]]:
        """Short rounds in random order, so that whatever else the machine does falls on both."""
        pilots = [w.call(self.time, self.least_in_round, self.round_seconds) for w in workers]
        count, settings = self.runs_in(pilots[0]), self.settings
        started, stop = time.monotonic(), self._stop_time(workers)
        sides: list[list[Array]] = [[], []]
        next_look = LEAST_ROUNDS
        while True:
            for side in random.sample(range(2), 2):
                sides[side].append(workers[side].call(self.time, count, 0))
            pairs, now = len(sides[0]), time.monotonic()
            if pairs * count < settings.iterations or now - started < settings.seconds:
                continue
            is_last = now >= stop or pairs * count >= _MOST_RUNS
            if is_last or pairs >= next_look:
                yield sides
                next_look = math.ceil(pairs * 1.5)
            if is_last:
                return
