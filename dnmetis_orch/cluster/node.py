"""What runs on a node: the same stages as a local run, on this node's own state directory."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray

from dnmetis_orch.base.files import cache_dir
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.process import Children
from dnmetis_orch.cann.devices import VISIBLE_DEVICES, physical_device
from dnmetis_orch.cluster.shipping import Parcel, missing_blobs, store_blob, unpack
from dnmetis_orch.results import CaseResult, Deployment, Report
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.stages.case import CaseRun, Run
from dnmetis_orch.stages.convert import Converter, entry_folder
from dnmetis_orch.stages.local import require_intact, take_device
from dnmetis_orch.stages.provision import device_soc, open_site
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.site import Site
from dnmetis_orch.stages.state import lock_state
from dnmetis_orch.stages.workload import Workload, check_workload

Folder = dict[str, bytes]


@dataclass(frozen=True)
class Prepared:
    deployment: Deployment
    datasets: dict[str, str]  # digests
    keys: dict[str, tuple[str, ...]]  # of each case's conversions
    cached: set[str]


@dataclass(frozen=True)
class Outcome:
    result: CaseResult
    out: str  # the report folder, as the result's messages name it
    files: Folder
    is_ready: bool = False
    conversions: dict[str, Folder] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    site: Site
    workload: Workload
    settings: Settings
    state: Path


def _read_folder(folder: Path) -> Folder:
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def write_folder(folder: Path, files: Folder) -> None:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


@contextmanager
def _case_run(context: Context, result: CaseResult) -> Iterator[tuple[CaseRun, Run]]:
    case = next(case for case in context.workload.cases if case.name == result.name)
    with tempfile.TemporaryDirectory(prefix="case-", dir=context.state) as out:
        run = Run(
            context.site, context.workload, context.settings, context.state, Path(out), Children()
        )
        yield CaseRun(case, run, result), run


class Agent:
    """One for each node. It holds the packages' locks for as long as the run lasts."""

    def __init__(self, name: str, settings: Settings) -> None:
        if not os.environ.get(VISIBLE_DEVICES):  # Ray can empty it for a process that has no NPU
            os.environ.pop(VISIBLE_DEVICES, None)
        root = os.environ.get("DNMETIS_NODE_STATE") or cache_dir().with_name("dnmetis-nodes")
        self._state = Path(root, name).resolve()
        self._settings = replace(settings, state_dir=self._state, out=None, only=(), ray=None)
        self._held = ExitStack()

    def soc(self, scenario: Scenario) -> str | None:
        timeout = self._settings.lock_timeout
        self._held.enter_context(lock_state(self._state, scenario.name, timeout))
        return device_soc(scenario, self._settings)

    def missing(self, parcels: dict[str, Parcel]) -> set[str]:
        return missing_blobs(parcels.values())

    def receive(self, digest: str, parts: list[Any]) -> None:
        store_blob(digest, (ray.get(part) for part in parts))

    def prepare(
        self, shipped: Scenario, parcels: dict[str, Parcel], pinned: Report | None
    ) -> Prepared:
        scenario, settings, site = (
            unpack(shipped, parcels).rebased(self._state),
            self._settings,
            Site(),
        )
        workload = replace(
            check_workload(scenario, settings, with_data=not settings.convert_only), pinned=pinned
        )
        open_site(site, scenario, settings, self._held, write=True, cases=workload.cases)
        self._context = Context(site, workload, settings, self._state)
        converters = {
            case.name: [Converter(case, site, p, self._state) for p in site.package_sets]
            for case in workload.cases
            if case.needs_conversion and site.toolkit and site.toolkit.atc
        }
        deployment = Deployment(notes=workload.notes)
        site.describe(deployment)
        return Prepared(
            deployment,
            {name: index.digest for name, index in workload.indexes.items()},
            {
                name: tuple(converter.record.key for converter in each)
                for name, each in converters.items()
            },
            {
                converter.record.key
                for each in converters.values()
                for converter in each
                if converter.cached()
            },
        )

    def context(self) -> Context:
        return self._context

    def convert(self, result: CaseResult, wanted_elsewhere: list[str]) -> Outcome:
        with _case_run(self._context, result) as (case, run):
            with case.reporting():
                case.prepare()
            shared = {
                key: _read_folder(entry_folder(key)) for key in wanted_elsewhere if case.is_ready
            }
            return Outcome(result, str(run.out), _read_folder(run.out), case.is_ready, shared)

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


def run_case(agents: dict[str, tuple[str, Any]], result: CaseResult) -> Outcome:
    """A Ray task that holds one NPU, which Ray makes the only visible device."""
    result.node, agent = agents[ray.get_runtime_context().get_node_id()]
    context: Context = ray.get(agent.context.remote())
    assigned = ray.get_runtime_context().get_accelerator_ids()["NPU"][0]
    os.environ[VISIBLE_DEVICES] = str(assigned)  # also where Ray was told not to set it
    with _case_run(context, result) as (case, run):
        with case.reporting():
            case.prepare()
            if case.is_ready:
                device, lock = take_device(case, [0], run)
                with lock:
                    case.measure(device, lock)
                require_intact(context.site)
        result.device = physical_device(0, os.environ)
        return Outcome(result, str(run.out), _read_folder(run.out))
