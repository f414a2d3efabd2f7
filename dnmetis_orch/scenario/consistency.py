"""Checks that span several parts of a scenario."""

from collections.abc import Iterator

from dnmetis_orch.base.errors import suggestion
from dnmetis_orch.scenario.cases import BATCH, cases_of_model
from dnmetis_orch.scenario.datasets import TensorDataset
from dnmetis_orch.scenario.document import KeyPath, Problem
from dnmetis_orch.scenario.metrics import METRICS
from dnmetis_orch.scenario.models import Model, Target
from dnmetis_orch.scenario.root import Opp, Scenario

MOST_CASES = 10_000


def _priorities(opps: list[Opp]) -> Iterator[Problem]:
    private = [opp.priority for opp in opps if opp.scope == "private"]
    for index, opp in enumerate(opps):
        if opp.scope == "toolkit" and private and opp.priority > min(private):
            yield Problem(
                ("opps", index, "priority"),
                f"{opp.priority} is above a private package's {min(private)}, but CANN ranks every "
                "private package above every toolkit one; lower it, or use one scope",
            )


def _why_not_produced(scenario: Scenario, model: Model, name: str) -> str | None:
    if name not in model.metrics:
        return f"unknown metric; {suggestion(name, model.metrics)}"
    metric = model.metrics[name]
    dataset = scenario.datasets.get(model.dataset or "")
    if metric.source == "labels" and model.dataset is None:
        return "needs labelled data; give the model a dataset"
    if metric.source == "labels" and isinstance(dataset, TensorDataset) and not dataset.labels:
        return f"needs labels; add them to the dataset {model.dataset}"
    if metric.source == "reference" and not model.reference:
        return "needs a reference; add one to the model"
    if metric.is_speed and not model.performance:
        return "needs timing; remove performance: false"
    if name == "device_memory_mb" and (model.backend or scenario.backend).name == "onnxruntime":
        return "is not reported by onnxruntime; remove the target"
    return None


def _targets(
    scenario: Scenario, model: Model, targets: dict[str, Target], path: KeyPath
) -> Iterator[Problem]:
    baseline = scenario.baseline
    for name, target in targets.items():
        if reason := _why_not_produced(scenario, model, name):
            yield Problem((*path, name), reason)
            continue
        for key, bound in (("min", target.min), ("max", target.max)):
            if model.metrics[name].fraction and bound is not None and bound > 1:
                message = f"is a fraction of 1; did you mean {bound:g}%?"
                yield Problem((*path, name, key), message)
        if target.max_regression is None:
            continue
        here = (*path, name, "max_regression")
        if baseline is None:
            yield Problem(here, "has nothing to compare with; add a baseline section")
        elif baseline.opps is not None and name in ("load_ms", "first_execute_ms"):
            yield Problem(here, "is timed once, too little for a live comparison; use max")
        elif baseline.opps is not None and (
            model.is_compiled or not (model.backend or scenario.backend).is_acl
        ):
            yield Problem(here, "baseline.opps needs a model that atc converts; give its source")


def _model(scenario: Scenario, model: Model, path: KeyPath) -> Iterator[Problem]:
    on_acl = (model.backend or scenario.backend).is_acl
    if model.dataset is not None and model.dataset not in scenario.datasets:
        hint = suggestion(model.dataset, scenario.datasets)
        yield Problem((*path, "dataset"), f"unknown dataset; {hint}")
    if not model.batch and BATCH in model.model_dump_json():
        yield Problem(path, f"uses {BATCH} but has no batch; add one")
    if model.atc and on_acl and model.is_compiled:
        yield Problem((*path, "atc"), "has no effect on an .om; remove it, or give the source")
    if model.expect_operators and not on_acl:
        yield Problem((*path, "expect_operators"), "applies only to the acl backend; remove it")
    for name in (model.metric.returns if model.metric else {}).keys() & METRICS.keys():
        yield Problem((*path, "metric", "returns", name), "is a built-in metric; rename it")
    yield from _targets(scenario, model, model.targets, (*path, "targets"))
    for index, batch in enumerate(model.batch):
        yield from _targets(scenario, model, batch.targets, (*path, "batch", index, "targets"))


def _cases(scenario: Scenario) -> Iterator[Problem]:
    count = sum(len(model.batch) or 1 for model in scenario.models) * (
        len(scenario.toolkit.soc) or 1
    )
    if count > MOST_CASES:
        yield Problem(("models",), f"{count:,} cases, above the limit of {MOST_CASES:,}; split it")
        return
    taken: set[object] = set()
    for index, model in enumerate(scenario.models):
        for case in cases_of_model(scenario, model):
            if case.name in taken:
                yield Problem(("models", index), f"a second case named {case.name}; rename one")
            saved = case.model.save_outputs.path if case.model.save_outputs else None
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


def idle_gates(scenario: Scenario) -> Iterator[str]:
    """What is allowed, but looks like a gate and would let a regression through."""
    compares = False
    for model in scenario.models:
        for targets in (model.targets, *(batch.targets for batch in model.batch)):
            for name, target in targets.items():
                compares |= target.max_regression is not None
                better = model.metrics[name].better
                guard = "min" if better == "higher" else "max"
                if getattr(target, guard) is None and target.max_regression is None:
                    yield (
                        f"{model.name}: {better} is better for {name}, so its target passes "
                        f"however bad it gets; did you mean {guard}?"
                    )
    if scenario.baseline and scenario.models and not compares:
        yield "no target has max_regression, so nothing is gated on the baseline"
