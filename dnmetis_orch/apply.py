"""The stages, in order."""

import re
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from dnmetis_orch.base.digests import read_only_caches
from dnmetis_orch.base.errors import InputError, RunError, explain
from dnmetis_orch.base.process import Children
from dnmetis_orch.base.text import read_text
from dnmetis_orch.report.files import (
    clear_report,
    read_report,
    refuse_foreign_folders,
    withdraw_verdict,
    write_report,
)
from dnmetis_orch.results import CaseResult, Narrowing, Plan, PlannedCase, Report, worst
from dnmetis_orch.scenario.load import ScenarioError
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.stages.provision import open_site
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.site import Site
from dnmetis_orch.stages.state import lock_state
from dnmetis_orch.stages.workload import Workload, check_workload


class Interruption(KeyboardInterrupt):
    """Ctrl-C during `apply`, after the report was written."""

    def __init__(self, report: Report) -> None:
        self.report = report


def plan_scenario(scenario: Scenario, settings: Settings | None = None) -> Plan:
    """What `apply` would install and convert. Writes nothing."""
    from dnmetis_orch.judge.operators import judge_operators
    from dnmetis_orch.stages.convert import Converter

    settings = settings or Settings()
    result, site = Plan(name=scenario.name, notes=list(scenario.notes)), Site()
    with read_only_caches(), ExitStack() as held:
        cases = check_workload(scenario, settings, with_data=False).cases
        open_site(site, scenario, settings, held, write=False, cases=cases)
        site.describe(result)
        for case in cases:
            planned = PlannedCase(
                name=case.name, conversion="needed" if case.needs_conversion else "none"
            )
            if case.needs_conversion and site.packages and site.socs:
                converter = Converter(case, site, site.packages, scenario.base)
                planned.conversion = "cached" if converter.cached() else "needed"
                expected = case.model.expect_operators
                for target in judge_operators(expected, converter.record, list(expected)):
                    if target.status == "failed":
                        result.notes.append(
                            f"{case.name} will fail {target.metric}: {target.message}"
                        )
            result.cases.append(planned)
    return result


def apply_scenario(scenario: Scenario, settings: Settings | None = None) -> Report:
    """Installs, converts, measures, judges and reports.

    Raises `InputError` where the exit status would be 2. Any other outcome is in the report.
    """
    settings = settings or Settings()
    state, out = settings.state(scenario), settings.report_folder(scenario)
    started, interrupted = time.monotonic(), False
    now = datetime.now(UTC).isoformat(timespec="seconds")
    report = Report(status="error", name=scenario.name, started=now, notes=list(scenario.notes))
    report.rerun = settings.command_for(scenario)
    withdraw_verdict(out, scenario)  # now, since the wait for the lock may be the end of this run
    with lock_state(state, scenario.name, settings.lock_timeout):
        clear_report(out, scenario)
        try:
            with_data = not (settings.convert_only or settings.ray)  # each node reads its own
            workload = check_workload(scenario, settings, with_data=with_data)
            if (
                scenario.baseline
                and scenario.baseline.report
                and workload.cases
                and not settings.convert_only
            ):
                workload.pinned = read_report(scenario.baseline.report)
            refuse_foreign_folders(out, (case.name for case in workload.cases))
            _list_cases(report, workload, scenario, settings)
            (_run_on_ray if settings.ray else _run_here)(scenario, settings, workload, report)
            report.status = (
                worst(case.status for case in report.cases) if report.cases else "deployed"
            )
        except (RunError, OSError) as error:
            report.error = explain(error)
        except KeyboardInterrupt:
            report.error, interrupted = "interrupted", True

        report.emulated |= settings.emulate or scenario.toolkit.path == "emulated"
        statuses = [target.status for case in report.cases for target in case.targets]
        report.targets_checked = statuses.count("passed") + statuses.count("failed")
        report.seconds = time.monotonic() - started
        write_report(report, out)
    if interrupted:
        raise Interruption(report)
    return report


def _run_here(scenario: Scenario, settings: Settings, workload: Workload, report: Report) -> None:
    site = Site()
    with ExitStack() as held:
        held.callback(site.describe, report)
        open_site(site, scenario, settings, held, write=True, cases=workload.cases)
        if workload.cases:
            from dnmetis_orch.stages.case import Run
            from dnmetis_orch.stages.local import run_cases

            run = Run(
                site,
                workload,
                settings,
                scenario.base,
                settings.report_folder(scenario),
                Children(),
            )
            run_cases(run, scenario.devices, report.cases)


def _run_on_ray(scenario: Scenario, settings: Settings, workload: Workload, report: Report) -> None:
    if find_spec("ray") is None:
        raise RunError("--ray needs Ray; install dnmetis with its extra: pip install '.[ray]'")
    from dnmetis_orch.cluster.driver import run_on_cluster

    run_on_cluster(scenario, settings, workload, report)


def _list_cases(report: Report, workload: Workload, scenario: Scenario, settings: Settings) -> None:
    report.notes += workload.notes
    report.cases = [
        CaseResult(
            name=c.name,
            status="error",
            error="did not finish",
            model=c.model.name,
            batch=c.batch,
            backend=c.backend.label,
        )
        for c in workload.cases
    ]
    used = [case.model.dataset for case in workload.cases]
    limits = {name: d.limit for name, d in scenario.datasets.items() if d.limit and name in used}
    report.narrowed = Narrowing(
        only=list(settings.only),
        no_speed=settings.no_speed,
        convert_only=settings.convert_only,
        limits=limits,
    )


def clear_stale_report(file: Path, error: InputError, settings: Settings) -> None:
    """A scenario that no longer loads must not leave yesterday's green report behind."""
    partial = error.partial if isinstance(error, ScenarioError) else None
    with suppress(InputError, OSError, ValueError):
        text = read_text(file, []) if file.is_file() else ""
        stated = re.search(r"""^name:\s*["']?([^"'#\n]*[^"'#\s])""", text, re.MULTILINE)
        scenario = partial or Scenario.model_validate(
            {"name": stated[1] if stated else file.stem}, context={"base": file.absolute().parent}
        )
        out = settings.report_folder(scenario)
        # With no baseline section to go by, a report that the text mentions may be the pinned one.
        if partial or f"{out.name}/report.json" not in text:
            clear_report(out, scenario)
