"""The executor for this host's devices: one case at a time on each."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import TYPE_CHECKING

from dnmetis_orch.base.process import Children
from dnmetis_orch.build.eviction import using_conversions
from dnmetis_orch.provision.provisioner import Provisioner
from dnmetis_orch.results import Deployment
from dnmetis_orch.runtime.case_run import CaseRun
from dnmetis_orch.runtime.workload import Indexes
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings

if TYPE_CHECKING:
    from dnmetis_orch.runtime.steps import Steps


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

    def provision(self, cases: list[Case]) -> None:
        self._provisioner.provision(cases)
        if any(case.needs_conversion for case in cases):
            self._provisioner.enter_context(using_conversions())

    def build(self, cases: list[Case]) -> Iterator[CaseRun]:
        return (self.steps.build(case) for case in cases)

    def measure(self, built: list[CaseRun]) -> Iterator[CaseRun]:
        devices, waiting = self._scenario.devices, built[::-1]
        idle = [devices[first:] + devices[:first] for first in range(len(devices))]
        running: dict[Future[CaseRun], list[int]] = {}
        while waiting or running:
            while waiting and idle:
                order = idle.pop(0)
                running[self._lanes.submit(self.steps.measure, waiting.pop(), order)] = order
            # A lane goes on only once its case has been judged, which would disturb the next.
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                yield finished.result()
                idle.append(running.pop(finished))
        if self._scenario.models:
            self._provisioner.site.require_intact()

    def describe(self) -> tuple[Deployment, dict[str, Deployment]]:
        notes = [note for index in self._indexes.values() for note in index.notes]
        return self._provisioner.site.describe(notes), {}

    def close(self) -> None:
        with self._provisioner:
            self._children.cancel()
            self._lanes.shutdown()
