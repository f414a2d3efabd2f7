"""The built-in metrics: what each needs, and which way is better."""

from typing import Literal, NamedTuple

Direction = Literal["higher", "lower"]
Source = Literal["labels", "reference", "execute", "latency", "throughput", "load", "user"]


class Metric(NamedTuple):
    source: Source
    better: Direction
    fraction: bool = False
    quantile: float | None = None

    @property
    def is_speed(self) -> bool:
        return self.source in ("execute", "latency", "throughput", "load")


_QUANTILES = {"mean": None, "p50": 0.5, "p90": 0.9, "p99": 0.99}
_TIMED: tuple[Source, ...] = ("execute", "latency")

METRICS: dict[str, Metric] = {
    "top1": Metric("labels", "higher", fraction=True),
    "top5": Metric("labels", "higher", fraction=True),
    "cosine_min": Metric("reference", "higher", fraction=True),
    "max_abs_error": Metric("reference", "lower"),
    "mismatched": Metric("reference", "lower", fraction=True),
    "top1_agreement": Metric("reference", "higher", fraction=True),
    **{
        f"{phase}_{statistic}_ms": Metric(phase, "lower", quantile=quantile)
        for phase in _TIMED
        for statistic, quantile in _QUANTILES.items()
    },
    "execute_throughput": Metric("execute", "higher"),
    "h2d_mean_ms": Metric("latency", "lower"),
    "d2h_mean_ms": Metric("latency", "lower"),
    "throughput": Metric("throughput", "higher"),
    "load_ms": Metric("load", "lower"),
    "first_execute_ms": Metric("load", "lower"),
    "device_memory_mb": Metric("load", "lower"),
}
