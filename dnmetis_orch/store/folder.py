"""The report folder, which may also hold files that are not ours."""

from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files import require_folder, write_atomically
from dnmetis_orch.base.templates import render
from dnmetis_orch.build.export import MODELS, exports_in, withdraw_export
from dnmetis_orch.report import views
from dnmetis_orch.report.junit import junit_xml
from dnmetis_orch.report.sparkline import sparkline
from dnmetis_orch.results import Report
from dnmetis_orch.scenario.cases import expand
from dnmetis_orch.scenario.narrowing import narrowed
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings

REPORT_FILES = ("report.json", "junit.xml", "summary.md", "report.html")


def refuse_inputs(out: Path, scenario: Scenario) -> None:
    pinned = scenario.pinned_report
    if pinned and pinned.resolve() in [out.resolve() / name for name in REPORT_FILES]:
        raise InputError(
            f"{pinned} is the baseline, and each run replaces it; copy it elsewhere, or "
            "change --out"
        )
    for golden in (f.resolve() for case in expand(scenario) for f in case.golden_folders()):
        if golden.name == "outputs" and golden.parent.parent == out.resolve():
            raise InputError(
                f"{golden} holds the golden outputs, and each run replaces it; copy it elsewhere"
            )


def withdraw_verdict(out: Path, scenario: Scenario) -> None:
    """Leaves the cases' folders, in which a run that holds the state's lock may be writing."""
    require_folder(out)
    pinned = scenario.pinned_report
    for path in (out / name for name in REPORT_FILES):
        if not pinned or path.resolve() != pinned.resolve():
            path.unlink(missing_ok=True)


def withdraw_exports(out: Path, scenario: Scenario, settings: Settings) -> None:
    """Those that this run would replace and, unless it is narrowed, those of cases now gone."""
    every = expand(scenario)
    try:
        chosen = {case.name for case in narrowed(every, settings.only, settings.tags)}
    except InputError:
        chosen = {case.name for case in every}
    inputs = {case.subject.path.resolve() for case in every}
    for om, exported_by in exports_in(out / MODELS).items():
        is_gone = not (settings.only or settings.tags) and exported_by == scenario.name
        if (om.stem in chosen or is_gone) and om.resolve() not in inputs:
            withdraw_export(om)


def _charts_for(report: Report, out: Path) -> object:
    if sum(bool(case.timed_runs) for case in report.cases) < 2 and not any(
        (c.timed_runs.get("latency", 0) > 1 and not c.sizes)
        or c.loads
        or c.worst_samples
        or c.layers
        or c.matrix
        for c in report.cases
    ):
        return None  # and a deployment need not import a plotting library
    from dnmetis_orch.report.charts import Charts

    return Charts(report, out)


def write_report(report: Report, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    texts = {
        "junit.xml": junit_xml(report),
        "summary.md": render("summary.md", report=report, views=views),
        "report.html": render(
            "report.html",
            report=report,
            views=views,
            charts=_charts_for(report, out),
            sparkline=sparkline,
        ),
        "report.json": views.as_json(report),
    }
    for name, text in texts.items():
        write_atomically(out / name, text.encode(errors="backslashreplace"))
