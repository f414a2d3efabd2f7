"""All that was measured for one model under one set of packages."""

from dataclasses import dataclass, field

from dnmetis_orch.judge.agreement import Agreement
from dnmetis_orch.judge.speed import Timings


@dataclass
class Evidence:
    samples: int = 0
    batch: int = 1
    input_shapes: str = ""
    outputs: list[str] = field(default_factory=list)
    library: str | None = None
    figures: dict[str, float] = field(default_factory=dict)  # load figures, and the user's metrics
    hits: dict[str, int] = field(default_factory=dict)
    predictions: list[int] = field(default_factory=list)
    misses: list[tuple[int, str, str]] = field(default_factory=list)  # the worst: rank, name, why
    agreement: Agreement | None = None
    timings: Timings = field(default_factory=Timings)
    notes: list[str] = field(default_factory=list)

    def metrics(self) -> dict[str, float]:
        return {
            **{name: hits / self.samples for name, hits in self.hits.items()},
            **(self.agreement.metrics() if self.agreement else {}),
            **self.timings.metrics(),
            **self.figures,
        }
