"""Checks that span several parts of a scenario."""

from collections.abc import Iterator

from dnmetis_orch.base.errors import suggestion
from dnmetis_orch.base.fields import BATCH
from dnmetis_orch.datasets.dataset import Dataset
from dnmetis_orch.instrument import Target
from dnmetis_orch.scenario.cases import cases_of_model, instruments_by_figure
from dnmetis_orch.scenario.document import KeyPath, Problem
from dnmetis_orch.scenario.models import BUILT_IN_FIGURES, Model
from dnmetis_orch.scenario.root import Opp, Scenario

MOST_CASES = 10_000


def too_many_cases(count: int) -> list[Problem]:
    message = f"{count:,} cases, above the limit of {MOST_CASES:,}; split it"
    return [Problem(("models",), message)] if count > MOST_CASES else []


def _priorities(opps: list[Opp]) -> Iterator[Problem]:
    private = [opp.priority for opp in opps if opp.scope == "private"]
    for index, opp in enumerate(opps):
        if opp.scope == "toolkit" and private and opp.priority > min(private):
            yield Problem(
                ("opps", index, "priority"),
                f"{opp.priority} is above a private package's {min(private)}, but CANN ranks every "
                "private package above every toolkit one; lower it, or use one scope",
            )


def _targets(
    scenario: Scenario, model: Model, targets: dict[str, Target], path: KeyPath
) -> Iterator[Problem]:
    baseline, backend = scenario.baseline, model.backend or scenario.backend
    instruments = instruments_by_figure(model) if targets else {}
    dataset = scenario.datasets.get(model.dataset or "", Dataset.model_construct())
    for name, target in targets.items():
        if name not in instruments:
            yield Problem((*path, name), f"unknown metric; {suggestion(name, instruments)}")
            continue
        if reason := instruments[name].why_not(name, model.dataset, dataset, backend):
            yield Problem((*path, name), reason)
            continue
        figure = instruments[name].figures()[name]
        for key, bound in (("min", target.min), ("max", target.max)):
            if figure.fraction and bound is not None and bound > 1:
                message = f"is a fraction of 1; did you mean {bound:g}%?"
                yield Problem((*path, name, key), message)
        if target.max_regression is None:
            continue
        here = (*path, name, "max_regression")
        if baseline is None:
            yield Problem(here, "has nothing to compare with; add a baseline section")
        elif baseline.opps is not None and figure.timed_once:
            yield Problem(here, "is timed once, too little for a live comparison; use max")
        elif baseline.opps is not None and (model.is_compiled or not backend.is_acl):
            yield Problem(here, "baseline.opps needs a model that atc converts; give its source")


def _model(scenario: Scenario, model: Model, path: KeyPath) -> Iterator[Problem]:
    on_acl = (model.backend or scenario.backend).is_acl
    if model.dataset is not None and model.dataset not in scenario.datasets:
        hint = suggestion(model.dataset, scenario.datasets)
        yield Problem((*path, "dataset"), f"unknown dataset; {hint}")
    if model.atc and on_acl and model.is_compiled:
        yield Problem((*path, "atc"), "has no effect on an .om; remove it, or give the source")
    if model.expect_operators and not on_acl:
        yield Problem((*path, "expect_operators"), "applies only to the acl backend; remove it")
    case = next(cases_of_model(scenario, model))
    for each in case.instruments:
        for name in (each.figures().keys() - each.FIGURES.keys()) & BUILT_IN_FIGURES.keys():
            yield Problem((*path, "metric", "returns", name), "is a built-in metric; rename it")
    yield from _targets(scenario, model, model.targets, (*path, "targets"))
    for index, batch in enumerate(model.batch):
        yield from _targets(scenario, model, batch.targets, (*path, "batch", index, "targets"))


def _cases(scenario: Scenario) -> Iterator[Problem]:
    sizes = sum(len(model.batch) or 1 for model in scenario.models)
    if excess := too_many_cases(sizes * (len(scenario.toolkit.soc) or 1)):
        yield from excess
        return
    taken: set[object] = set()
    for index, model in enumerate(scenario.models):
        for case in cases_of_model(scenario, model):
            if case.name in taken:
                yield Problem(("models", index), f"a second case named {case.name}; rename one")
            saved = model.save_outputs.path if model.save_outputs else None
            if saved and saved in taken:
                message = f"two cases would write to {saved}; give each its own, or use {BATCH}"
                yield Problem(("models", index, "save_outputs", "path"), message)
            taken |= {case.name, saved}


def inconsistencies(scenario: Scenario) -> Iterator[Problem]:
    yield from _priorities(scenario.opps)
    for index, model in enumerate(scenario.models):
        yield from _model(scenario, model, ("models", index))
    yield from _cases(scenario)
    if scenario.baseline and scenario.baseline.opps is not None:
        for index, opp in enumerate(scenario.opps):
            if opp.scope == "toolkit":
                message = "would serve the baseline too; baseline.opps needs scope: private"
                yield Problem(("opps", index, "scope"), message)
        for index, opp in enumerate(scenario.baseline.opps):
            if opp.scope == "toolkit" or opp.install_path:
                message = "is installed under the state directory; remove scope and install_path"
                yield Problem(("baseline", "opps", index), message)


def notes_on(scenario: Scenario) -> list[str]:
    """What is worth knowing about the file, though it is valid."""
    return list(dict.fromkeys([*scenario.origin.notes, *_idle_gates(scenario)]))


def _idle_gates(scenario: Scenario) -> Iterator[str]:
    """What is allowed, but looks like a gate and would let a regression through."""
    compares = False
    for model in scenario.models:
        for targets in (model.targets, *(batch.targets for batch in model.batch)):
            for name, target in targets.items():
                compares |= target.max_regression is not None
                better = instruments_by_figure(model)[name].figures()[name].better
                guard = "min" if better == "higher" else "max"
                if getattr(target, guard) is None and target.max_regression is None:
                    yield (
                        f"{model.name}: {better} is better for {name}, so its target passes "
                        f"however bad it gets; did you mean {guard}?"
                    )
    if scenario.baseline and scenario.models and not compares:
        yield "no target has max_regression, so nothing is gated on the baseline"
