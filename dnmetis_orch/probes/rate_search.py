"""The highest rate of arrivals at which the 99th percentile of latency stays within a bound.

Short trials bisect to an estimate. Its interval runs from the highest rate that was shown to hold
to the lowest that was shown not to, and longer trials narrow it while a target lies inside.
"""

import math
import time
from typing import TYPE_CHECKING, NamedTuple

from dnmetis_orch.base.errors import WARNING
from dnmetis_orch.measurements import Figure, Measurement, Readings, Rule
from dnmetis_orch.probes.load import LEAST_REQUESTS, Trial, UnderLoad
from dnmetis_orch.probes.probe import IsSettled, Workers
from dnmetis_orch.probes.sampling import MOST_SECONDS, USUAL_SECONDS, runs_for_a_p99
from dnmetis_orch.results import LoadPoint

if TYPE_CHECKING:
    from dnmetis_orch.base.worker import Worker
    from dnmetis_orch.probes.bench import Bench

_BISECTIONS, _MOST_STEPS = 6, 24
_STEPS_WITHOUT_A_TARGET = 3
_FIRST_STEP_DOWN = 0.85
_FINEST = 0.002  # of the capacity


class _Outcome(NamedTuple):
    point: LoadPoint
    verdict: str


class _Search:
    def __init__(self, probe: "RateSearch", worker: "Worker[Bench]") -> None:
        self._probe, self._worker = probe, worker
        self._mix, _ = worker.call(probe.warm_up)
        self._capacity = worker.call(probe.capacity, probe.settings.seconds / 4)
        self._outcomes: list[_Outcome] = []
        self._is_too_slow = False  # even without a queue
        self._step_down = _FIRST_STEP_DOWN

    def _try(self, rate: float, requests: float, most_seconds: float) -> _Outcome:
        from dnmetis_orch.judge.speed import judge_percentile

        probe, rate = self._probe, float(f"{rate:.4g}")
        count = max(math.ceil(min(requests, rate * most_seconds)), LEAST_REQUESTS)
        trial = Trial(
            rate, probe.settings.streams, [self._worker.call(probe.serve, rate, 0, count)]
        )
        rule = Rule("", "max", probe.bound_ms, Figure("lower"))
        loaded, alone = (
            judge_percentile(rule, trial.series(self._mix, 0.99, with_waiting=each), 0.99).status
            for each in (True, False)
        )
        point = trial.point(probe.bound_ms)
        # Streams that share a device slow each other, which they would not at a lower rate.
        self._is_too_slow |= alone == "failed" and trial.streams == 1
        self._outcomes.append(_Outcome(point, "failed" if trial.overload else loaded))
        return self._outcomes[-1]

    def bisect(self, most_seconds: float) -> None:
        low, high, settings = 0.0, self._capacity, self._probe.settings
        for _ in range(_BISECTIONS):
            rate = (low + high) / 2
            requests = max(settings.iterations, rate * settings.seconds)
            is_held = self._try(rate, requests, max(settings.seconds, most_seconds)).point.held
            low, high = (rate, high) if is_held else (low, rate)
            if self._is_too_slow and not low:
                return

    def _rates(self) -> tuple[float, float, float]:
        """The interval's lower end, the estimate, and the upper end."""
        outcomes = self._outcomes
        low = max((p.rate for p, verdict in outcomes if verdict == "passed"), default=0)
        failed = (p.rate for p, verdict in outcomes if verdict == "failed" and p.rate > low)
        high = min(failed, default=max(self._capacity, low))
        held = max((p.rate for p, _ in outcomes if p.held and p.rate < high), default=0)
        return low, max(low, held), 0 if self._is_too_slow and not held else high

    def narrow(self, from_below: bool, effort: float, most_seconds: float) -> None:
        low, estimate, high = self._rates()
        rate = (estimate + high) / 2
        if from_below:
            rate = max((low + estimate) / 2, estimate * self._step_down)
        if rate > 0 and high - low > _FINEST * self._capacity:
            requests = effort * runs_for_a_p99(1 / self._capacity)
            if self._try(rate, requests, most_seconds).verdict != "passed" and from_below:
                self._step_down *= _FIRST_STEP_DOWN

    def readings(self) -> Readings:
        low, estimate, high = self._rates()
        never = f"no rate that was tried kept p99 within {self._probe.bound_ms:g} ms"
        found = Measurement(
            RateSearch.source,
            estimate,
            interval=(low, high),
            defect=None if estimate else never,
        )
        points = tuple(outcome.point for outcome in self._outcomes)
        return Readings(
            (found,),
            () if estimate else (WARNING + never,),
            timed_runs={RateSearch.source: sum(point.requests for point in points)},
            loads=points,
        )


def _has_a_floor(sides: list[Readings]) -> bool:
    """Without one, its report could not serve as a baseline."""
    (found,) = sides[0].measurements
    return not found.value or bool(found.interval and found.interval[0])


class RateSearch(UnderLoad):
    source = "max_rate"
    FIGURES = {source: Figure("higher", speed=True, headline=True)}

    @property
    def is_on(self) -> bool:
        return self.load.latency_p99_ms is not None

    @property
    def bound_ms(self) -> float:
        assert self.load.latency_p99_ms is not None
        return self.load.latency_p99_ms

    @property
    def least_seconds(self) -> float:
        return _BISECTIONS * self.settings.seconds

    def identity(self) -> object:
        return [self.settings.streams, self.bound_ms]

    def drive(self, workers: Workers, is_settled: IsSettled | None) -> list[Readings]:
        given, started = self.settings.max_seconds, time.monotonic()
        allowed = min(MOST_SECONDS if given is None else given, (workers[0].deadline - started) / 2)
        searches = [_Search(self, worker) for worker in workers]
        for search in searches:
            search.bisect(min(allowed, USUAL_SECONDS) / _BISECTIONS)
        for step in range(_MOST_STEPS if is_settled else _STEPS_WITHOUT_A_TARGET):
            left, so_far = started + allowed - time.monotonic(), [s.readings() for s in searches]
            if left <= 0 or (is_settled or _has_a_floor)(so_far):
                break
            for search in searches:
                search.narrow(step % 2 == 0, 1.5 ** (1 + step // 2), left / len(searches))
        return [search.readings() for search in searches]
