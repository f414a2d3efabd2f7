"""One run's report: cleared at the start, and written however the run ends."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Self

from dnmetis_orch.base import interrupts
from dnmetis_orch.base.errors import RunError, explain
from dnmetis_orch.base.progress import log
from dnmetis_orch.measurements import NO_BASELINE, Baseline
from dnmetis_orch.provision.state import lock_state
from dnmetis_orch.results import CaseResult, Deployment, Narrowing, Report, TargetResult, worst
from dnmetis_orch.runtime.case_folder import clear_case_folders, refuse_foreign_folders
from dnmetis_orch.runtime.case_run import CaseRun, Executor
from dnmetis_orch.scenario.cases import AnyCase, Case
from dnmetis_orch.scenario.consistency import notes_on
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings
from dnmetis_orch.store.case_result import case_result
from dnmetis_orch.store.folder import (
    refuse_inputs,
    withdraw_exports,
    withdraw_verdict,
    write_report,
)


class Interruption(KeyboardInterrupt):
    """Ctrl-C during `apply`, after the report was written."""

    def __init__(self, report: Report) -> None:
        self.report = report


class Recorder:
    """Holds the state's lock. A `RunError` inside ends up in `report`, and is not raised."""

    report: Report

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        self._scenario, self._settings = scenario, settings
        self._out, self._started = settings.report_folder(scenario), time.monotonic()
        self._now = datetime.now(UTC).isoformat(timespec="seconds")
        self._results: dict[str, CaseResult] = {}
        self._limits: dict[str, int] = {}
        self._executor: Executor | None = None
        self._held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def begin(self) -> None:
        """Withdraws the last run's results at once, since the wait may be the end of this run."""
        scenario, settings = self._scenario, self._settings
        withdraw_verdict(self._out, scenario)
        if settings.convert_only:
            withdraw_exports(self._out, scenario, settings)
        refuse_inputs(self._out, scenario)
        interrupts.release()
        state, timeout = settings.state(scenario), settings.lock_timeout
        self._held.enter_context(lock_state(state, scenario.name, timeout))
        withdraw_verdict(self._out, scenario)  # that of the run which we waited for
        clear_case_folders(self._out)

    def expect(self, cases: list[AnyCase], executor: Executor) -> None:
        """Each is an error until it is known to be something else."""
        refuse_foreign_folders(self._out, (case.name for case in cases))
        self._results = {case.name: case_result(CaseRun(case), [], NO_BASELINE) for case in cases}
        limits = {
            case.subject.dataset: case.dataset.limit for case in cases if isinstance(case, Case)
        }
        self._limits = {name: limit for name, limit in limits.items() if name and limit}
        self._executor = executor

    def add(
        self, run: CaseRun, verdicts: Sequence[TargetResult] = (), baseline: Baseline = NO_BASELINE
    ) -> CaseRun:
        self._results[run.case.name] = result = case_result(run, list(verdicts), baseline)
        if self._settings.ray and run.stage != "built":  # its own progress lines stay on its node
            log.info("%s: %s", result.name, result.status)
        return run

    def __exit__(self, _: object, raised: BaseException | None, __: object) -> bool:
        interrupts.hold()  # for good: the exit status must be the report's
        with self._held:
            if isinstance(raised, KeyboardInterrupt):
                raise Interruption(self._write("interrupted")) from None
            if raised is None or isinstance(raised, RunError | OSError):
                self.report = self._write(explain(raised) if raised else None)
                return True
        return False

    def _write(self, error: str | None) -> Report:
        scenario, settings, cases = self._scenario, self._settings, list(self._results.values())
        whole, nodes = self._executor.describe() if self._executor else (Deployment(), {})
        statuses = [target.status for case in cases for target in case.targets]
        status = worst(case.status for case in cases) if cases else "deployed"
        report = Report(
            status="error" if error else status,
            error=error,
            name=scenario.name,
            emulated=whole.emulated or settings.toolkit(scenario).is_emulated,
            environment=whole.environment,
            opps=whole.opps,
            operators=whole.operators,
            changes=whole.changes,
            notes=notes_on(scenario) + whole.notes,
            rerun=settings.command_for(scenario),
            started=self._now,
            seconds=time.monotonic() - self._started,
            targets_checked=statuses.count("passed") + statuses.count("failed"),
            narrowed=Narrowing(
                only=list(settings.only),
                tags=list(settings.tags),
                no_speed=settings.no_speed,
                convert_only=settings.convert_only,
                limits=self._limits,
            ),
            cases=cases,
            nodes=nodes,
        )
        write_report(report, self._out)
        return report
