"""The report folder, which may also hold files that are not ours."""

from contextlib import suppress
from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files import remove_tree, write_atomically
from dnmetis_orch.base.templates import render
from dnmetis_orch.report import views
from dnmetis_orch.report.junit import junit_xml
from dnmetis_orch.results import Report
from dnmetis_orch.scenario.root import Scenario

_REPORT_FILES = ("report.json", "junit.xml", "summary.md", "report.html")
_CASE_MARKER = ".dnmetis-case"
_CASE_FILES = (
    "*atc.log",
    "*worker.log",
    "predictions.csv",
    "timings.npz",
    "scratch-*",
    "outputs/*_[0-9]*.*",
)


def make_case_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _CASE_MARKER).touch()


def _refuse_inputs(out: Path, scenario: Scenario) -> None:
    pinned = scenario.baseline.report if scenario.baseline else None
    if pinned and pinned.resolve() in [out.resolve() / name for name in _REPORT_FILES]:
        raise InputError(
            f"{pinned} is the baseline, and each run replaces it; copy it elsewhere, or "
            "change --out"
        )
    for model in scenario.models:
        golden = model.reference.outputs if model.reference else None
        if golden and golden.name == "outputs" and golden.resolve().parent.parent == out.resolve():
            raise InputError(
                f"{golden} holds the golden outputs, and each run replaces it; copy it elsewhere"
            )


def clear_report(out: Path, scenario: Scenario | None) -> None:
    """Removes an earlier run's files, so that they cannot be taken for this run's."""
    if scenario:
        _refuse_inputs(out, scenario)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out takes a folder")
    for name in _REPORT_FILES:
        (out / name).unlink(missing_ok=True)
    for marker in list(out.glob(f"*/{_CASE_MARKER}")):
        for path in [found for pattern in _CASE_FILES for found in marker.parent.glob(pattern)]:
            remove_tree(path)
        marker.unlink()
        for folder in (marker.parent / "outputs", marker.parent):
            with suppress(OSError):  # someone keeps files of their own in it
                folder.rmdir()


def write_report(report: Report, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    texts = {
        "junit.xml": junit_xml(report),
        "summary.md": render("summary.md", report=report, views=views),
        "report.html": render("report.html", report=report, views=views),
        "report.json": views.as_json(report),
    }
    for name, text in texts.items():
        write_atomically(out / name, text.encode(errors="backslashreplace"))
