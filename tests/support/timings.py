"""Simulated timings, through the product's own sampling and judging."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from dnmetis_orch.judge.targets import is_settled, judge
from dnmetis_orch.measurements import NO_BASELINE
from dnmetis_orch.probes import sampling
from dnmetis_orch.probes.job import Description
from dnmetis_orch.probes.pool import Mix
from dnmetis_orch.results import Report
from dnmetis_orch.runtime.case_run import CaseRun, Measured
from dnmetis_orch.store.baselines import baseline_for
from dnmetis_orch.store.case_result import case_result

from support.jobs import case_of


def bursts(random, share, length, runs=200_000):
    """1 ms, and 10 ms for a share of the runs, in bursts of about that length."""
    count = int(runs * share / length * 2) + 20
    gaps = random.geometric(share / length / (1 - share), count)
    lengths = 1 + random.poisson(length - 1, count)
    slow = np.repeat(np.tile([False, True], count), np.column_stack([gaps, lengths]).ravel())
    return np.where(np.roll(slow, -random.integers(len(slow))), 10.0, 1.0)


def noisy(random, slowdown=1.0, drift=0.0, runs=60_000):
    """About 1 ms with 30% noise. The median wanders by `drift`, up and down every half second."""
    phase = (np.arange(runs) / 500 + random.random()) % 1
    return slowdown * random.lognormal(0, 0.3, runs) * (1 + drift * np.abs(2 * phase - 1))


class _Worker:
    """Gives out prepared timings, and has a clock that only they advance."""

    deadline = float("inf")

    def __init__(self, milliseconds):
        self._milliseconds, self.now = milliseconds, 0.0

    def call(self, _, *arguments):
        if not arguments:
            return Mix(), ()
        start, count, seconds = arguments
        ahead = self._milliseconds.take(
            range(start, start + count + int(seconds * 2000)), mode="wrap"
        )
        ran = max(count, int(np.searchsorted(np.cumsum(ahead), 1000 * seconds)))
        self.now += ahead[:ran].sum() / 1000
        return ahead[:ran] * 1e6


def gate(metric, target):
    return case_of({"path": "m.om", "targets": {metric: target}}, baseline={"report": "pinned"})


def run(case, milliseconds, pinned=None, *, sample_on=True):
    """The execute phase, with default settings. Returns the report."""
    worker, execute = _Worker(milliseconds), case.probes[1]

    def settled(sides):
        return is_settled(case.rules, sides[0].measurements, NO_BASELINE)

    with patch.object(sampling, "time", SimpleNamespace(monotonic=lambda: worker.now)):
        (readings,) = execute.drive([worker], settled if sample_on else None)
    measured = Measured(
        Description(None, [], 1, ""), 0, "", {"backend": ""}, readings, None, [], []
    )
    finished = CaseRun(case, "measured", measured=measured)
    baseline = baseline_for(finished, pinned)
    result = case_result(finished, judge(case.rules, readings.measurements, baseline), baseline)
    return Report.model_validate_json(Report(status="passed", cases=[result]).model_dump_json())
