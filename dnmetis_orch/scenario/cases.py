"""A scenario's cases: one for each model, batch size and SoC."""

import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

from dnmetis_orch.backends.choice import Backend
from dnmetis_orch.base.digests import digest_of
from dnmetis_orch.base.errors import InputError, some
from dnmetis_orch.datasets.dataset import Dataset
from dnmetis_orch.datasets.generated import GeneratedInput
from dnmetis_orch.instrument import ADDED, Instrument, Target
from dnmetis_orch.measurements import Figure, Rule, figure_name
from dnmetis_orch.metrics.kinds import METRICS
from dnmetis_orch.metrics.metric import Metric
from dnmetis_orch.probes.kinds import PROBES
from dnmetis_orch.probes.probe import Probe
from dnmetis_orch.scenario.models import INSTRUMENTS, Batch, Model
from dnmetis_orch.scenario.operator_cases import OperatorCase
from dnmetis_orch.scenario.root import Scenario

Kind = TypeVar("Kind", bound=Instrument)


@dataclass(frozen=True)
class Case:
    name: str
    subject: Model
    batch: int | None
    soc: str | None  # None: the device's, or a backend that has none
    backend: Backend
    dataset: Dataset
    metrics: tuple[Metric, ...]
    probes: tuple[Probe, ...]
    targets: dict[str, Target]

    @property
    def needs_conversion(self) -> bool:
        return self.backend.is_acl and not self.subject.is_compiled

    @property
    def instruments(self) -> tuple[Instrument, ...]:
        return self.metrics + self.probes

    @property
    def figures(self) -> dict[str, Figure]:
        return {name: f for each in self.instruments for name, f in each.figures().items()}

    @property
    def rules(self) -> list[Rule]:
        figures = self.figures
        return [
            Rule(name, kind, limit, figures[figure_name(name, figures)])
            for name, target in self.targets.items()
            for kind, limit in target.limits()
        ]

    def files(self) -> list[Path]:
        """What measuring it reads, apart from its subject and its data."""
        own = [path for each in self.instruments for path in each.files()]
        return self.backend.files() + self.dataset.files() + own

    def golden_folders(self) -> list[Path]:
        return [folder for each in self.instruments for folder in each.golden_folders()]

    def conditions(self) -> dict[str, str]:
        """Digests of what its figures depend on, by source. Reads the files."""
        options = {key: key == "acl_json" or value for key, value in self.backend.options.items()}
        found = {"backend": options, **{each.source: each.identity() for each in self.instruments}}
        found |= {each.source + ADDED: each.added_identity() for each in self.instruments}
        return {source: digest_of(v)[:16] for source, v in found.items() if v is not None}


AnyCase = Case | OperatorCase
Chosen = TypeVar("Chosen", bound=AnyCase)


def _configured(kinds: Sequence[type[Kind]], model: Model) -> tuple[Kind, ...]:
    return tuple(
        cast(Kind, kind.model_construct(**{key: getattr(model, key) for key in kind.model_fields}))
        for kind in kinds
    )


def instruments_by_figure(model: Model) -> dict[str, Instrument]:
    """Also those that the model leaves off."""
    return {name: each for each in _configured(INSTRUMENTS, model) for name in each.figures()}


def cases_of_model(scenario: Scenario, model: Model) -> Iterator[Case]:
    backend = model.backend or scenario.backend
    dataset = scenario.datasets.get(model.dataset or "") or GeneratedInput.model_construct(
        fill=model.fill
    )
    metrics = tuple(metric for metric in _configured(METRICS, model) if metric.is_on)
    probes = tuple(probe for probe in _configured(PROBES, model) if probe.is_on)
    implied = {
        n: target for each in metrics + probes for n, target in each.implied_targets().items()
    }
    batches: Sequence[Batch | None] = model.batch or (None,)
    socs: Sequence[str | None] = scenario.toolkit.soc if backend.is_acl else []
    for batch in batches:
        targets = {**model.targets, **(batch.targets if batch else {})}
        targets |= {name: target for name, target in implied.items() if name not in targets}
        name, size = (f"{model.name}-b{batch.size}", batch.size) if batch else (model.name, None)
        for soc in socs or [None]:
            full_name = f"{name}@{soc}" if len(socs) > 1 else name
            yield Case(full_name, model, size, soc, backend, dataset, metrics, probes, targets)


def expand(scenario: Scenario) -> list[Case]:
    """Its models' cases. An operator's depend on the packages: see `runtime/expansion.py`."""
    return [case for model in scenario.models for case in cases_of_model(scenario, model)]


def narrowed(cases: list[Chosen], only: Sequence[str]) -> list[Chosen]:
    """Those whose own name, or whose subject's, fits one of the patterns."""

    def matches(case: AnyCase, pattern: str) -> bool:
        names = (case.name, case.subject.name)
        return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names)

    for pattern in only:
        if not any(matches(case, pattern) for case in cases):
            names = some((case.name for case in cases), 12) or "none"
            raise InputError(f"--only {pattern} matches no case; the cases are: {names}")
    return [case for case in cases if not only or any(matches(case, p) for p in only)]
