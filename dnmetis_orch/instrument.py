"""What metrics and probes have in common."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import PlainValidator, model_validator

from dnmetis_orch.backends.choice import Backend
from dnmetis_orch.base.errors import some
from dnmetis_orch.base.fields import Number, Percentage, Section
from dnmetis_orch.datasets.dataset import Dataset, Index
from dnmetis_orch.measurements import Condition, Figure

# After a source's name, among a case's `conditions`.
ADDED, FILES = "_added", "_files"


def other_files(changed: Collection[str]) -> str:
    return f"another version of {some(changed, 3)}" if changed else "other files"


def _sibling(value: Any) -> Any:
    if not (value and isinstance(value, str | dict)):
        raise ValueError("write a model's name, or values of the matrix such as {precision: fp32}")
    return value


class Target(Section):
    min: Number | None = None
    max: Number | None = None
    max_regression: Percentage | None = None
    """How much worse than the baseline's value is still allowed."""
    max_drift: Percentage | None = None
    """Likewise, than the best level that was held in the `history`."""
    against: Annotated[
        Any, PlainValidator(_sibling, json_schema_input_type=str | dict[str, Any])
    ] = None
    """A sibling as `max_regression`'s baseline: other values of `matrix` or `batch`, or a name."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.limits():
            raise ValueError("a target needs min, max or max_regression, or else max_drift")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them")
        if self.against is not None and self.max_regression is None:
            raise ValueError("against needs max_regression, to say how much worse is allowed")
        return self

    def limits(self) -> list[tuple[Any, float]]:
        return [(kind, limit) for kind, limit in self if limit is not None and kind != "against"]


class Instrument(Section):
    """Its fields are its keys in a model's entry. Two instruments may share a key."""

    source: ClassVar[str]  # its name in a report
    FIGURES: ClassVar[Mapping[str, Figure]] = {}
    otherwise: ClassVar[str] = "other settings"  # how a baseline differs, if its identity does

    @property
    def is_on(self) -> bool:
        return True

    @property
    def looks_inside(self) -> bool:
        """Whether it needs the compiled model's nodes."""
        return False

    def suits(self, dataset: Dataset) -> bool:
        """Whether it has anything to measure on such data."""
        return True

    def misfit(self, dataset: Dataset) -> tuple[str, str] | None:
        """A key of its own that cannot go with this dataset, and why."""
        return None

    def figures(self) -> Mapping[str, Figure]:
        return self.FIGURES

    def identity(self) -> object:
        """Plain data, free of this host's paths, for what its figures depend on; or None."""
        return self.model_dump(mode="json") or None

    def added_identity(self) -> object:
        """Whatever was found to matter after a release, which fixed `identity` for its reports."""
        return None

    def conditions_in(
        self, digests: Mapping[str, str], changed_files: Collection[str] = ()
    ) -> tuple[Condition, ...]:
        """Its own among a case's `conditions`."""
        otherwise = {
            self.source: self.otherwise,
            self.source + ADDED: self.otherwise,
            self.source + FILES: other_files(changed_files),
        }
        return tuple(
            Condition(k, digests[k], text) for k, text in otherwise.items() if k in digests
        )

    def files(self) -> list[Path]:
        """What it reads, and must travel to another host with it."""
        return []

    def golden_folders(self) -> list[Path]:
        """What it reads where it lies, and no run may write to."""
        return []

    def implied_targets(self) -> dict[str, Target]:
        return {}

    def why_not(
        self, figure: str, name: str | None, dataset: Dataset, backend: Backend
    ) -> str | None:
        """Why the scenario cannot give this figure. `name` is the dataset's, if it names one."""
        return None if self.is_on else f"needs {self.source}; add it to the model"

    def check(self, index: Index, targets: Collection[str], model: str, dataset: str) -> None:
        """Raises `InputError` for what would go wrong later. The last two are names."""
