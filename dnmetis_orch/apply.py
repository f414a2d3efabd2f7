"""A run, from a scenario to its report: expand, provision, build, measure, judge."""

from contextlib import closing
from importlib.util import find_spec

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.results import Report
from dnmetis_orch.runtime.case_run import Executor
from dnmetis_orch.runtime.expansion import all_cases
from dnmetis_orch.runtime.local import LocalExecutor
from dnmetis_orch.runtime.workload import check_inputs
from dnmetis_orch.scenario.cases import AnyCase
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings
from dnmetis_orch.store.baselines import read_report
from dnmetis_orch.store.recorder import Recorder
from dnmetis_orch.store.verdicts import judged


def apply_scenario(scenario: Scenario, settings: Settings | None = None) -> Report:
    """Installs, converts, measures, judges and reports.

    Raises `InputError` where the exit status would be 2. Any other outcome is in the report.
    """
    settings = settings or Settings()
    with Recorder(scenario, settings) as recorder:
        recorder.begin()
        cases = all_cases(scenario, settings)
        with closing(_executor(scenario, settings, cases)) as executor:
            path = scenario.pinned_report if cases and not settings.convert_only else None
            pinned = read_report(path) if path else None
            recorder.expect(cases, executor)
            executor.provision(cases)
            # All conversions come first: atc takes many cores, and would slow what is being timed.
            built = [recorder.add(run) for run in executor.build(cases)]
            measured = executor.measure([run for run in built if run.stage == "built"])
            for run, verdicts, baseline in judged(built, measured, pinned, settings.on_speed):
                recorder.add(run, verdicts, baseline)
    return recorder.report


def _executor(scenario: Scenario, settings: Settings, cases: list[AnyCase]) -> Executor:
    with_data = not (settings.convert_only or settings.ray)  # each node reads its own
    indexes = check_inputs(scenario, cases, settings, with_data=with_data)
    if not settings.ray:
        return LocalExecutor(scenario, settings, indexes)
    if find_spec("ray") is None:
        raise RunError("--ray needs Ray; install dnmetis with its extra: pip install '.[ray]'")
    from dnmetis_orch.runtime.cluster.driver import RayExecutor

    return RayExecutor(scenario, settings)
