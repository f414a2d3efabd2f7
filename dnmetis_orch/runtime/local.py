"""The executor for this host's devices: one case at a time on each."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from dnmetis_orch.base.process import Children
from dnmetis_orch.build.eviction import using_conversions
from dnmetis_orch.provision.provisioner import Provisioner
from dnmetis_orch.results import Deployment
from dnmetis_orch.runtime.case_run import CaseRun
from dnmetis_orch.runtime.workload import Indexes
from dnmetis_orch.scenario.cases import AnyCase
from dnmetis_orch.scenario.operator_cases import OperatorCase
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings

if TYPE_CHECKING:
    from dnmetis_orch.runtime.steps import Steps


def _in_groups(built: list[CaseRun], lanes: int) -> Iterator[list[CaseRun]]:
    """An operator's cases go together, as far as that leaves no device idle."""

    def shared_by(run: CaseRun) -> object:
        case = run.case
        return (case.subject.name, case.soc) if isinstance(case, OperatorCase) else case.name

    groups = [list(runs) for _, runs in groupby(built, shared_by)]
    parts = -(-lanes // max(len(groups), 1))
    for group in groups:
        yield from filter(None, (group[first::parts] for first in range(parts)))


class LocalExecutor:
    def __init__(self, scenario: Scenario, settings: Settings, indexes: Indexes) -> None:
        self._scenario, self._settings, self._indexes = scenario, settings, indexes
        self._provisioner = Provisioner(scenario, settings)
        self._children, self._lanes = Children(), ThreadPoolExecutor(len(scenario.devices))

    @cached_property
    def steps(self) -> "Steps":
        from dnmetis_orch.runtime.steps import Steps  # a deployment needs none of its imports

        base, out = self._scenario.base, self._settings.report_folder(self._scenario)
        return Steps(
            self._provisioner.site,
            self._indexes,
            self._settings,
            self._scenario.name,
            base,
            out,
            self._children,
        )

    def provision(self, cases: list[AnyCase]) -> None:
        self._provisioner.provision(cases)
        if self._scenario.operators or any(case.needs_conversion for case in cases):
            self._provisioner.enter_context(using_conversions())

    def build(self, cases: list[AnyCase]) -> Iterator[CaseRun]:
        return (self.steps.build(case) for case in cases)

    def measure(self, built: list[CaseRun]) -> Iterator[CaseRun]:
        devices = self._scenario.devices
        waiting = list(_in_groups(built, len(devices)))[::-1]
        idle = [devices[first:] + devices[:first] for first in range(len(devices))]
        running: dict[Future[list[CaseRun]], list[int]] = {}
        while waiting or running:
            while waiting and idle:
                order = idle.pop(0)
                running[self._lanes.submit(self.steps.measure, waiting.pop(), order)] = order
            # A lane goes on only once its case has been judged, which would disturb the next.
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                yield from finished.result()
                idle.append(running.pop(finished))
        if self._scenario.models or self._scenario.operators:
            self._provisioner.site.require_intact()

    def describe(self) -> tuple[Deployment, dict[str, Deployment]]:
        notes = [note for index in self._indexes.values() for note in index.notes]
        return self._provisioner.site.describe(notes), {}

    def dataset_digests(self) -> dict[str, str]:
        return {name: index.digest for name, index in self._indexes.items()}

    def close(self) -> None:
        with self._provisioner:
            self._children.cancel()
            self._lanes.shutdown()
