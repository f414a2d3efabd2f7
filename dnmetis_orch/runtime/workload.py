"""Every file that the cases name, checked before anything is changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dnmetis_orch.backends.choice import check_backend
from dnmetis_orch.base.errors import InputError, outcome_of, raise_together
from dnmetis_orch.datasets.dataset import Dataset, Index
from dnmetis_orch.scenario.cases import AnyCase, Case, expand
from dnmetis_orch.scenario.operator_cases import OperatorCase
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings

Indexes = dict[str, Index]  # by dataset


def _index(name: str, dataset: Dataset, base: Path) -> Index:
    index = dataset.index(base)
    count = index.before_limit or len(index.names)
    if dataset.samples not in (None, count, len(index.names)):
        problem = f"the dataset {name} has {count} samples, but samples says {dataset.samples}"
        raise InputError("; ".join([problem, *index.notes]))
    if dataset.limit and count > 1 and index.annotations and isinstance(index.annotations[0], int):
        only, *others = set(index.annotations)
        if not others and count > len(index.names):
            note = f"limit leaves the dataset {name} only samples with the label {only}"
            return replace(index, notes=[*index.notes, note])
    return index


def _check_instruments(case: Case, index: Index | None) -> None:
    for instrument in case.instruments:
        for path in instrument.files() + instrument.golden_folders():
            if not path.exists():
                raise InputError(f"{path}: no such file, named by the model {case.subject.name}")
        if index:
            model = case.subject
            instrument.check(index, case.built_in_targets, model.name, model.dataset or "")


def _overwritten_golden_outputs(cases: list[Case]) -> Iterator[InputError]:
    golden = {folder.resolve() for case in cases for folder in case.golden_folders()}
    for saved in (case.subject.save_outputs for case in cases):
        if saved and saved.path and saved.path.resolve() in golden:
            yield InputError(
                f"{saved.path}: save_outputs would overwrite golden outputs; choose another folder"
            )


def check_inputs(
    scenario: Scenario, every: Sequence[AnyCase], settings: Settings, *, with_data: bool
) -> Indexes:
    if not every and not (scenario.operators and settings.convert_only):
        return {}
    from dnmetis_orch.build.artifact import check_subject

    cases = [case for case in every if isinstance(case, Case)]
    used = {case.subject.dataset: case.dataset for case in cases if with_data}
    read = {
        name: outcome_of(_index, name, dataset, scenario.base)
        for name, dataset in used.items()
        if name
    }
    indexes = {name: index for name, index in read.items() if isinstance(index, Index)}
    outcomes: list[object] = [*read.values()]
    for case in cases:
        outcomes.append(outcome_of(check_backend, case.backend))
        outcomes.append(outcome_of(check_subject, case, scenario.base))
        if with_data:
            index = indexes.get(case.subject.dataset or "")
            outcomes.append(outcome_of(_check_instruments, case, index))
    outcomes += (
        InputError(f"{path}: no such file, named by the operator {case.subject.name}")
        for case in every
        if isinstance(case, OperatorCase)
        for path in case.files()
        if not path.is_file()
    )
    outcomes += _overwritten_golden_outputs(expand(scenario))
    if settings.convert_only and not any(case.needs_conversion for case in cases):
        outcomes.append(
            InputError("--convert-only has nothing to convert: no case takes a model through atc")
        )
    raise_together(outcomes)
    return indexes
