"""A scenario's cases: one for each model, batch size and SoC."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dnmetis_orch.scenario.models import Backend, Batch, Model, Target
from dnmetis_orch.scenario.root import Scenario

BATCH = "${batch}"


@dataclass(frozen=True)
class Case:
    name: str
    model: Model  # with ${batch} filled in
    batch: int | None
    soc: str | None  # None: the device's, or a backend that has none
    backend: Backend
    targets: dict[str, Target]

    @property
    def needs_conversion(self) -> bool:
        return self.backend.is_acl and not self.model.is_compiled

    @property
    def needs_labels(self) -> bool:
        return bool({"top1", "top5"} & self.targets.keys())


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a section, with every text and path in it changed."""
    if isinstance(value, str | Path):
        return type(value)(change(str(value)))
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    if isinstance(value, BaseModel):
        return value.model_copy(update={key: map_texts(item, change) for key, item in value})
    return value


def _with_batch(model: Model, size: int) -> Any:
    return map_texts(model, lambda text: text.replace(BATCH, str(size)))


def cases_of_model(scenario: Scenario, declared: Model) -> list[Case]:
    cases = []
    batches: Sequence[Batch | None] = declared.batch or (None,)
    for batch in batches:
        model = _with_batch(declared, batch.size) if batch else declared
        backend = model.backend or scenario.backend
        implied = {"mismatched": Target(max=0)} if model.reference else {}
        targets = {**model.targets, **(batch.targets if batch else {})}
        targets |= {name: target for name, target in implied.items() if name not in targets}
        name = f"{model.name}-b{batch.size}" if batch else model.name
        socs: Sequence[str | None] = scenario.toolkit.soc if backend.is_acl else []
        for soc in socs or [None]:
            full_name = f"{name}@{soc}" if len(socs) > 1 else name
            cases.append(
                Case(full_name, model, batch.size if batch else None, soc, backend, targets)
            )
    return cases


def cases_of(scenario: Scenario) -> list[Case]:
    return [case for model in scenario.models for case in cases_of_model(scenario, model)]
