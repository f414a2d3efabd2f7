"""The report folder, which may also hold files that are not ours."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files import remove_tree, require_folder, write_atomically
from dnmetis_orch.base.templates import render
from dnmetis_orch.base.text import read_text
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
    *(f"outputs/*_[0-9]*.{extension}" for extension in ("npy", "bin", "txt")),
)


def make_case_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _CASE_MARKER).touch()


def refuse_foreign_folders(out: Path, cases: Iterable[str]) -> None:
    for folder in (out / name for name in cases):
        if (
            not (folder / _CASE_MARKER).exists()
            and folder.exists()
            and (folder.is_file() or any(folder.iterdir()))
        ):
            raise InputError(
                f"{folder} is not dnmetis's, but a case of that name would write there; "
                "change --out"
            )


def _refuse_inputs(out: Path, scenario: Scenario) -> None:
    pinned = scenario.baseline.report if scenario.baseline else None
    if pinned and pinned.resolve() in [out.resolve() / name for name in _REPORT_FILES]:
        raise InputError(
            f"{pinned} is the baseline, and each run replaces it; copy it elsewhere, or "
            "change --out"
        )
    for model in scenario.models:
        golden = (
            model.reference.outputs.resolve()
            if model.reference and model.reference.outputs
            else None
        )
        if golden and golden.name == "outputs" and golden.parent.parent == out.resolve():
            raise InputError(
                f"{golden} holds the golden outputs, and each run replaces it; copy it elsewhere"
            )


def withdraw_verdict(out: Path, scenario: Scenario) -> None:
    """Leaves the cases' folders, in which a run that holds the state's lock may be writing."""
    require_folder(out)
    pinned = scenario.baseline.report if scenario.baseline else None
    for path in (out / name for name in _REPORT_FILES):
        if not pinned or path.resolve() != pinned.resolve():
            path.unlink(missing_ok=True)


def clear_report(out: Path, scenario: Scenario) -> None:
    """Removes an earlier run's files, so that they cannot be taken for this run's."""
    withdraw_verdict(out, scenario)
    _refuse_inputs(out, scenario)
    for marker in list(out.glob(f"*/{_CASE_MARKER}")):
        for path in [found for pattern in _CASE_FILES for found in marker.parent.glob(pattern)]:
            remove_tree(path)
        with suppress(OSError):  # absent, or someone keeps files of their own in it
            (marker.parent / "outputs").rmdir()
        if list(marker.parent.iterdir()) == [marker]:
            remove_tree(marker.parent)


def _figures_for(report: Report, out: Path) -> object:
    if not any(case.timed_runs or case.worst_samples for case in report.cases):
        return None  # and a deployment need not import a plotting library
    from dnmetis_orch.report.figures import Figures

    return Figures(report, out)


def write_report(report: Report, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    texts = {
        "junit.xml": junit_xml(report),
        "summary.md": render("summary.md", report=report, views=views),
        "report.html": render(
            "report.html", report=report, views=views, figures=_figures_for(report, out)
        ),
        "report.json": views.as_json(report),
    }
    for name, text in texts.items():
        write_atomically(out / name, text.encode(errors="backslashreplace"))


def read_report(path: Path) -> Report:
    try:
        stored = json.loads(read_text(path, []))
        if isinstance(stored, dict) and stored.get("version", 1) != 1:
            raise InputError(f"{path}: a version {stored['version']} report; upgrade dnmetis")
        return Report.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path}: not a dnmetis report: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
