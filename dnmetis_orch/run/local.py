"""The executor for this host's devices: one case at a time on each, or on each core."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import groupby

from dnmetis_orch.base.errors import InputError, outcome_of
from dnmetis_orch.base.host import host_memory, usable_cores
from dnmetis_orch.base.processes.children import Children
from dnmetis_orch.cases.case import Case
from dnmetis_orch.cases.case_run import CaseRun
from dnmetis_orch.cases.conversions.eviction import using_conversions
from dnmetis_orch.cases.settings import Settings
from dnmetis_orch.cases.setup import Setup
from dnmetis_orch.cases.workplace import Workplace
from dnmetis_orch.results.fingerprint import Fingerprint
from dnmetis_orch.results.report import Deployment
from dnmetis_orch.run.provisioner import Provisioner
from dnmetis_orch.run.steps import Steps

Group = list[tuple[Case, CaseRun]]
_BYTES_FOR_A_CORE = 2 << 30


def _in_groups(built: Group, lanes: int) -> Iterator[Group]:
    """A group's cases go together, as far as that leaves no device idle."""
    groups = [list(own) for _, own in groupby(built, lambda pair: pair[0].group)]
    parts = -(-lanes // max(len(groups), 1))
    for group in groups:
        yield from filter(None, (group[first::parts] for first in range(parts)))


class LocalExecutor:
    def __init__(self, scenario: Setup, settings: Settings) -> None:
        self._scenario, self._settings = scenario, settings
        self._provisioner = Provisioner(scenario, settings)
        self._children, self._lanes = (
            Children(),
            ThreadPoolExecutor(max(len(scenario.devices), usable_cores())),
        )
        self._has_cases = False

    @cached_property
    def _steps(self) -> Steps:
        scenario, settings, site = self._scenario, self._settings, self._provisioner.site
        out = settings.report_folder(scenario)
        return Steps(Workplace(site, settings, scenario.name, scenario.base, out, self._children))

    def provision(self, cases: list[Case]) -> None:
        self._has_cases = bool(cases)
        self._provisioner.provision(cases)
        if any(case.uses_acl for case in cases):
            self._provisioner.enter_context(using_conversions())

    def fingerprint(self, case: Case) -> Fingerprint | None:
        found = outcome_of(self._steps.fingerprint, case)
        return None if isinstance(found, InputError) else found

    def build(self, cases: list[Case]) -> Iterator[CaseRun]:
        return (self._steps.build(case) for case in cases)

    def measure(self, built: Group) -> Iterator[CaseRun]:
        """Those that need no device come first, since they would disturb any timing."""
        devices, anywhere = (
            self._scenario.devices,
            [pair for pair in built if pair[0].needs_no_device],
        )
        cores = max(1, min(usable_cores(), host_memory() // _BYTES_FOR_A_CORE))
        yield from self._in_lanes(anywhere, [[] for _ in range(cores)])
        yield from self._in_lanes(
            [pair for pair in built if not pair[0].needs_no_device],
            [devices[first:] + devices[:first] for first in range(len(devices))],
        )
        if self._has_cases:
            self._provisioner.site.require_intact()

    def _in_lanes(self, built: Group, idle: list[list[int]]) -> Iterator[CaseRun]:
        """Each lane is the devices, in the order that it tries them."""
        waiting = list(_in_groups(built, len(idle)))[::-1]
        running: dict[Future[list[CaseRun]], list[int]] = {}
        while waiting or running:
            while waiting and idle:
                order = idle.pop(0)
                running[self._lanes.submit(self._steps.measure, waiting.pop(), order)] = order
            # A lane goes on only once its case has been judged, which would disturb the next.
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                yield from finished.result()
                idle.append(running.pop(finished))

    def describe(self) -> tuple[Deployment, dict[str, Deployment]]:
        return self._provisioner.site.describe(), {}

    def close(self) -> None:
        with self._provisioner:
            self._children.cancel()
            self._lanes.shutdown()
