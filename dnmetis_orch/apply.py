"""A run, from a scenario to its report: expand, provision, build, measure, judge."""

from contextlib import closing
from importlib.util import find_spec
from itertools import chain

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.results import Report
from dnmetis_orch.runtime.case_run import CaseRun, Executor
from dnmetis_orch.runtime.expansion import all_cases
from dnmetis_orch.runtime.local import LocalExecutor
from dnmetis_orch.runtime.workload import Indexes, check_inputs
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings
from dnmetis_orch.store.recorder import Recorder
from dnmetis_orch.store.verdicts import judged


def apply_scenario(scenario: Scenario, settings: Settings | None = None) -> Report:
    """Installs, converts, measures, judges and reports.

    Raises `InputError` where the exit status would be 2. Any other outcome is in the report.
    """
    with Recorder(scenario, settings or Settings()) as recorder:
        recorder.begin()
        settings, yardsticks = recorder.settings, recorder.yardsticks
        expansion = all_cases(scenario, settings)
        with_data = not (settings.convert_only or settings.ray)  # each node reads its own
        indexes, faults = check_inputs(scenario, expansion.cases, settings, with_data=with_data)
        if expansion.cases and not settings.convert_only:
            yardsticks.read()
        cases = list(map(yardsticks.with_outcomes, expansion.cases))
        faults |= {case.name: why for case in cases if (why := yardsticks.fault_of(case))}
        with closing(_executor(scenario, settings, indexes)) as executor:
            recorder.expect(expansion, executor)
            executor.provision([case for case in cases if case.name not in faults])
            chosen = recorder.choose(cases)
            broken = [CaseRun(c, "error", faults[c.name]) for c in chosen if c.name in faults]
            sound = [case for case in chosen if case.name not in faults]
            # All conversions come first: atc takes many cores, and would slow what is being timed.
            built = [recorder.add(run) for run in chain(broken, executor.build(sound))]
            measured = executor.measure([run for run in built if run.stage == "built"])
            for verdict in judged(built, measured, recorder.baseline_for, settings.on_speed):
                recorder.add(*verdict)
    return recorder.report


def _executor(scenario: Scenario, settings: Settings, indexes: Indexes) -> Executor:
    if not settings.ray:
        return LocalExecutor(scenario, settings, indexes)
    if find_spec("ray") is None:
        raise RunError("--ray needs Ray; install dnmetis with its extra: pip install '.[ray]'")
    from dnmetis_orch.runtime.cluster.driver import RayExecutor

    return RayExecutor(scenario, settings)
