"""What runs on a node: the same steps as a local run, in this node's own state directory."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from dnmetis_orch.base.caches import cache_dir
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.build.compiler import entry_folder
from dnmetis_orch.build.convert import Converter
from dnmetis_orch.build.eviction import evict_conversions, mark_used, using_conversions
from dnmetis_orch.cann.devices import VISIBLE_DEVICES, unfiltered
from dnmetis_orch.provision.provisioner import Provisioner
from dnmetis_orch.provision.state import lock_state
from dnmetis_orch.results import Deployment
from dnmetis_orch.runtime.case_run import CaseRun
from dnmetis_orch.runtime.cluster.shipping import Shipment, missing_blobs, store_blob, unpack
from dnmetis_orch.runtime.steps import Steps, advanced
from dnmetis_orch.runtime.workload import check_inputs
from dnmetis_orch.scenario.cases import AnyCase, Case
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings

Folder = dict[str, bytes]


@dataclass(frozen=True)
class Prepared:
    deployment: Deployment
    datasets: dict[str, str]  # digests
    keys: dict[str, tuple[str, ...]]  # of each case's conversions
    cached: set[str]
    faults: dict[str, str]  # by case


@dataclass(frozen=True)
class Returned:
    run: CaseRun
    out: str  # the report folder, as the run's messages name it
    files: Folder


def _read_folder(folder: Path) -> Folder:
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def write_folder(folder: Path, files: Folder) -> None:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


@dataclass(frozen=True)
class Workplace:
    """All that a process on the node needs to take a case's steps."""

    node: str
    cases: dict[str, AnyCase]
    steps: Callable[[Path], Steps]  # takes the report's folder
    state: Path

    def take(self, name: str, advance: Callable[[Steps, AnyCase], CaseRun]) -> Returned:
        case = self.cases[name]
        if isinstance(case, Case) and (saved := case.subject.save_outputs):
            # To the case's folder, and from there to the driver.
            update = {"save_outputs": saved.model_copy(update={"path": None})}
            case = replace(case, subject=case.subject.model_copy(update=update))
        with tempfile.TemporaryDirectory(prefix="case-", dir=self.state) as out:
            run = advance(self.steps(Path(out)), case)
            run = replace(run, placement=replace(run.placement, node=self.node))
            return Returned(run, out, _read_folder(Path(out)))


class Agent:
    """One for each node. It holds the packages' locks for as long as the run lasts."""

    def __init__(self, name: str, settings: Settings) -> None:
        if not os.environ.get(VISIBLE_DEVICES):  # Ray can empty it for a process that has no NPU
            os.environ.pop(VISIBLE_DEVICES, None)
        root = os.environ.get("DNMETIS_NODE_STATE") or cache_dir().with_name("dnmetis-nodes")
        self._state = Path(root, name).resolve()
        self._settings = replace(
            settings, state_dir=self._state, out=None, only=(), tags=(), ray=None
        )

    def soc(self, scenario: Scenario, for_acl: bool) -> str | None:
        self._lock = lock_state(self._state, scenario.name, self._settings.lock_timeout)
        return Provisioner(scenario, self._settings).device_soc() if for_acl else None

    def missing(self, shipment: Shipment) -> set[str]:
        return missing_blobs(shipment.parcels.values())

    def receive(self, digest: str, parts: list[Any]) -> None:
        store_blob(digest, (ray.get(part) for part in parts))

    def prepare(self, shipment: Shipment, node: str) -> Prepared:
        (scenario, cases), settings, state = unpack(shipment), self._settings, self._state
        scenario = scenario.rebased(state)
        indexes, faults = check_inputs(
            scenario, cases, settings, with_data=not settings.convert_only
        )
        cases = [case for case in cases if case.name not in faults]
        self._provisioner = Provisioner(scenario, settings)
        site = self._provisioner.provision(cases)
        self._provisioner.enter_context(using_conversions())
        steps = partial(Steps, site, indexes, settings, scenario.name, state)
        self._workplace = Workplace(node, {case.name: case for case in cases}, steps, state)
        converters = {
            case.name: [Converter(case, site, packages, state) for packages in site.package_sets]
            for case in cases
            if isinstance(case, Case)
            and case.needs_conversion
            and site.toolkit
            and site.toolkit.atc
        }
        for converter in (c for each in converters.values() for c in each):
            mark_used(converter.om.parent)
        return Prepared(
            site.describe(note for index in indexes.values() for note in index.notes),
            {name: index.digest for name, index in indexes.items()},
            {name: tuple(c.record.key for c in each) for name, each in converters.items()},
            {c.record.key for each in converters.values() for c in each if c.cached()},
            faults,
        )

    def workplace(self) -> Workplace:
        return self._workplace

    def build(self, name: str, wanted_elsewhere: list[str]) -> tuple[Returned, dict[str, Folder]]:
        returned = self._workplace.take(name, Steps.build)
        keys = wanted_elsewhere if returned.run.stage == "built" else []
        return returned, {key: _read_folder(entry_folder(key)) for key in keys}

    def adopt(self, key: str, files: Folder) -> None:
        entry = entry_folder(key)
        entry.parent.mkdir(parents=True, exist_ok=True)
        with Lock(entry.with_suffix(".lock"), "storing a conversion").acquire(
            self._settings.lock_timeout
        ):
            # The record goes last, as it is what makes the entry count.
            write_folder(
                entry, dict(sorted(files.items(), key=lambda item: item[0].endswith(".json")))
            )
        evict_conversions()


def _build_and_measure(steps: Steps, case: AnyCase) -> CaseRun:
    def intact(run: CaseRun) -> CaseRun:
        steps.site.require_intact()
        return run

    if (run := steps.build(case)).stage == "built":
        (run,) = steps.measure([run], [0])
    run = replace(run, placement=replace(run.placement, device=unfiltered(0, os.environ)))
    return advanced(run, intact) if run.stage == "measured" else run


def run_case(agents: dict[str, Any], name: str) -> Returned:
    """A Ray task that holds one NPU, which Ray makes the only visible device."""
    context = ray.get_runtime_context()
    workplace: Workplace = ray.get(agents[context.get_node_id()].workplace.remote())
    # Also where Ray was told not to set it.
    os.environ[VISIBLE_DEVICES] = str(context.get_accelerator_ids()["NPU"][0])
    return workplace.take(name, _build_and_measure)
