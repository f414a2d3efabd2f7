"""What a worker returns, and the judge reads."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dnmetis_orch.tensors.spec import Array

Direction = Literal["higher", "lower"]
LEAST_ROUNDS = 16  # for an interval of two sides' ratio


class Figure(NamedTuple):
    """What a name under `targets` stands for."""

    better: Direction
    fraction: bool = False
    speed: bool = False
    timed_once: bool = False
    headline: bool = False  # has a column in the tables of cases


class Rule(NamedTuple):
    """One bound of a target."""

    metric: str
    kind: Literal["min", "max", "max_regression"]
    limit: float
    figure: Figure


class Counts(NamedTuple):
    hits: int
    total: int


class Rounds(NamedTuple):
    """The runs behind a mean, a quantile or a rate."""

    milliseconds: list[Array]  # of each run, round by round
    quantile: float | None = None
    samples_per_run: float | None = None  # for a rate

    def value_of(self, milliseconds: Array) -> float:
        import numpy as np

        if self.quantile is not None:
            return float(np.quantile(milliseconds, self.quantile))
        mean = float(milliseconds.mean())
        return 1000 * self.samples_per_run / max(mean, 1e-9) if self.samples_per_run else mean


class Conditions(NamedTuple):
    """The settings that a measurement depends on. Only equal ones can be compared."""

    digest: str
    otherwise: str  # completes "was measured with ..."


class Measurement(NamedTuple):
    name: str
    value: float
    evidence: Counts | Rounds | None = None
    conditions: Conditions | None = None
    defect: str | None = None  # fails every target on it, however wide
    diagnosis: str | None = None  # where to look, if a target fails
    as_percentage: bool = False


@dataclass(frozen=True)
class Baseline:
    """Measurements from elsewhere, or why there are none."""

    measurements: tuple[Measurement, ...] = ()
    name: str = "the baseline"
    in_turns: bool = False  # its rounds alternated with ours
    unusable: str | None = None


NO_BASELINE = Baseline()


@dataclass(frozen=True)
class Readings:
    """All that a metric or a probe found. Several add up."""

    measurements: tuple[Measurement, ...] = ()
    notes: tuple[str, ...] = ()
    wrong: tuple[tuple[str, str], ...] = ()  # samples whose outputs are off, and how; worst first
    missed: tuple[tuple[str, str], ...] = ()  # likewise against labels, as a sound model has too
    predictions: tuple[object, ...] = ()  # for each sample
    timed_runs: dict[str, int] = field(default_factory=dict)  # by phase, as are the next two
    nanoseconds: dict[str, Array] = field(default_factory=dict)
    drift: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "Readings") -> "Readings":
        return Readings(
            self.measurements + other.measurements,
            self.notes + other.notes,
            self.wrong + other.wrong,
            self.missed + other.missed,
            self.predictions or other.predictions,
            self.timed_runs | other.timed_runs,
            self.nanoseconds | other.nanoseconds,
            self.drift | other.drift,
        )
