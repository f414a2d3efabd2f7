"""The cases to run, with every file that they name checked before anything is changed."""

import fnmatch
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dnmetis_orch.base.callables import source_file
from dnmetis_orch.base.errors import InputError, collecting, raise_together, some
from dnmetis_orch.results import Report
from dnmetis_orch.scenario.cases import Case, cases_of
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.stages.settings import Settings

if TYPE_CHECKING:
    from dnmetis_orch.data.index import Index


@dataclass
class Workload:
    cases: list[Case]
    indexes: "dict[str, Index]" = field(default_factory=dict)
    pinned: Report | None = None
    notes: list[str] = field(default_factory=list)


def _select(cases: list[Case], patterns: tuple[str, ...]) -> list[Case]:
    def matches(case: Case, pattern: str) -> bool:
        return any(
            name == pattern or fnmatch.fnmatchcase(name, pattern)
            for name in (case.name, case.model.name)
        )

    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            names = some((case.name for case in cases), 12) or "none"
            raise InputError(f"--only {pattern} matches no case; the cases are: {names}")
    return [case for case in cases if not patterns or any(matches(case, p) for p in patterns)]


def _check_model(case: Case, scenario: Scenario) -> None:
    from dnmetis_orch.cann.atc_inputs import atc_inputs
    from dnmetis_orch.stages.export import check_compiled

    if not case.model.path.exists():
        raise InputError(f"{case.model.path}: no such model file")
    if case.needs_conversion:
        atc_inputs(case, scenario.base)
    elif case.backend.is_acl:
        check_compiled(case.model.path)


def _check_scoring(case: Case, index: "Index | None") -> None:
    model, reference = case.model, case.model.reference
    script = source_file(model.metric.call) if model.metric else None
    for path in filter(
        None, [script, (reference.model or reference.outputs) if reference else None]
    ):
        if not path.exists():
            raise InputError(f"{path}: no such file, named by the model {model.name}")
    if index and index.misread and case.needs_labels:
        raise InputError(index.misread)
    if index and index.labels is None and case.needs_labels:
        raise InputError(
            f"{model.name} has a top1 or top5 target, but the dataset {model.dataset} has no "
            "labels; add val_map.txt, labels or class folders"
        )
    if index and reference and reference.outputs:
        present = {
            path.stem for path in reference.outputs.iterdir() if path.suffix in (".npy", ".bin")
        }
        if missing := [f"{stem}_0.npy" for stem in index.stems() if f"{stem}_0" not in present]:
            raise InputError(f"{reference.outputs}: has no golden output {some(missing)} (or .bin)")


def _check_destinations(cases: list[Case]) -> None:
    references = (case.model.reference for case in cases)
    golden = {r.outputs.resolve() for r in references if r and r.outputs}
    for case in cases:
        saved = case.model.save_outputs.path if case.model.save_outputs else None
        if saved and saved.resolve() in golden:
            raise InputError(
                f"{saved}: save_outputs would overwrite golden outputs; choose another folder"
            )


def check_workload(scenario: Scenario, settings: Settings, *, with_data: bool) -> Workload:
    workload = Workload(_select(cases_of(scenario), settings.only))
    if not workload.cases:
        return workload
    from dnmetis_orch.data.indexing import index_dataset
    from dnmetis_orch.measure.choice import check_backend

    problems: list[str] = []
    used = dict.fromkeys(case.model.dataset for case in workload.cases if with_data)
    for name in filter(None, used):
        with collecting(problems):
            workload.indexes[name] = index_dataset(
                scenario.datasets[name], scenario.base, workload.notes
            )
    for case in workload.cases:
        with collecting(problems):
            check_backend(case.backend)
        with collecting(problems):
            _check_model(case, scenario)
        if with_data:
            with collecting(problems):
                _check_scoring(case, workload.indexes.get(case.model.dataset or ""))
    with collecting(problems):
        _check_destinations(cases_of(scenario))
    if settings.convert_only and not any(case.needs_conversion for case in workload.cases):
        problems.append("--convert-only has nothing to convert: no case takes a model through atc")
    raise_together(problems)
    return workload
