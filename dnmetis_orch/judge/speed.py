"""Speed metrics from raw timings."""

from dataclasses import dataclass, field

import numpy as np

from dnmetis_orch.judge.statistics import drift, ratio_interval
from dnmetis_orch.scenario.metrics import METRICS
from dnmetis_orch.tensors.spec import Array

PHASES = ("execute", "latency", "throughput")
_COLUMNS = {"h2d_mean_ms": 0, "d2h_mean_ms": 2}
_RATES = ("execute_throughput", "throughput")
_SETTLED_WITHIN = 0.1


@dataclass
class Timings:
    """Rounds of nanoseconds for each phase.

    execute: one for each run. latency: copy in, execute and copy out for each run.
    throughput: one row of requests and elapsed time.
    """

    batch: float = 1
    rounds: dict[str, list[Array]] = field(default_factory=dict)

    def runs(self, phase: str) -> int:
        rounds = self.rounds.get(phase, [])
        return sum(int(r[0, 0]) if phase == "throughput" else len(r) for r in rounds)

    def series(self, metric: str) -> list[Array]:
        """The milliseconds behind a metric, round by round."""
        rounds = self.rounds[METRICS[metric].source]
        if metric == "throughput":
            return [r[:, 1] / r[:, 0] / 1e6 for r in rounds]
        if metric in _COLUMNS:
            return [r[:, _COLUMNS[metric]] / 1e6 for r in rounds]
        return [(r.sum(axis=1) if r.ndim == 2 else r) / 1e6 for r in rounds]

    def value(self, metric: str) -> float:
        if metric == "throughput":
            requests, elapsed = np.concatenate(self.rounds["throughput"]).sum(axis=0)
            return float(1e9 * self.batch * requests / elapsed)
        samples, quantile = np.concatenate(self.series(metric)), METRICS[metric].quantile
        milliseconds = float(samples.mean() if quantile is None else np.quantile(samples, quantile))
        return 1000 * self.batch / max(milliseconds, 1e-9) if metric in _RATES else milliseconds

    def metrics(self) -> dict[str, float]:
        return {
            name: self.value(name)
            for name, metric in METRICS.items()
            if metric.source in self.rounds
        }

    def interval_against(self, baseline: "Timings", metric: str) -> tuple[float, float] | None:
        ours, theirs = self.series(metric), baseline.series(metric)
        if metric in _RATES:
            ours, theirs = theirs, ours
        return ratio_interval(ours, theirs, METRICS[metric].quantile)

    def unsettled(self) -> list[str]:
        phases = (phase for phase in ("execute", "latency") if phase in self.rounds)
        drifts = {p: drift(np.concatenate(self.series(f"{p}_p50_ms"))) for p in phases}
        moved = [f"{p} by {amount:.0%}" for p, amount in drifts.items() if amount > _SETTLED_WITHIN]
        advice = "raise warmup, or look for other load"
        return (
            [f"timings had not settled: the median moved ({', '.join(moved)}); {advice}"]
            if moved
            else []
        )
