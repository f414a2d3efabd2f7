"""A case's baseline: its live one, or its like in a pinned report."""

import json
from pathlib import Path

from pydantic import ValidationError

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.text import read_text
from dnmetis_orch.measurements import NO_BASELINE, Baseline, Conditions, Measurement
from dnmetis_orch.results import CaseResult, Report
from dnmetis_orch.runtime.case_run import CaseRun, Measured


def read_report(path: Path) -> Report:
    try:
        stored = json.loads(read_text(path).text)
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


def baseline_for(run: CaseRun, pinned: Report | None) -> Baseline:
    if run.measured and run.measured.baseline:
        return Baseline(run.measured.baseline.measurements, in_turns=True)
    return _pinned(run, run.measured, pinned) if run.measured and pinned else NO_BASELINE


def _pinned(run: CaseRun, measured: Measured, pinned: Report) -> Baseline:
    case, soc, batch = run.case, run.placement.soc, measured.description.batch

    def likeness(other: CaseResult) -> tuple[bool, bool]:
        return other.soc == soc, other.name == case.name

    same_model = (other for other in pinned.cases if other.model == case.subject.name)
    alike = [other for other in same_model if other.batch == batch or other.name == case.name]
    if not alike:
        return Baseline(unusable=f"the baseline has no case {case.name}")
    theirs = max(alike, key=likeness)
    name, options = f"the baseline's {theirs.name}", measured.conditions["backend"]
    where = "on hardware, and this run was emulated"
    if theirs.emulated:
        where = "on the emulator, and this run was not"
    differences = (
        (theirs.status == "error", "ended in an error"),
        (pinned.error is not None, "is from a run that ended in an error"),
        (theirs.status == "converted", "was only converted"),
        (theirs.backend != case.backend.label, f"was measured on the backend {theirs.backend}"),
        (
            theirs.conditions.get("backend", options) != options,
            "was measured with other backend options",
        ),
        (theirs.emulated != run.placement.emulated, f"was measured {where}"),
        (theirs.soc != soc, f"was measured on {theirs.soc}, not {soc}"),
        (theirs.batch != batch, f"was measured at batch {theirs.batch}"),
        (
            theirs.dataset_digest != measured.dataset_digest,
            "was measured on other data or preprocessing",
        ),
    )
    if reason := next((text for differs, text in differences if differs), None):
        return Baseline(unusable=f"{name} {reason}")
    measurements = []
    for each in case.instruments:
        digest = theirs.conditions.get(each.source)
        conditions = Conditions(digest, each.otherwise) if digest else None
        for figure in each.figures():
            if (value := theirs.metrics.get(figure)) is not None:
                measurements.append(Measurement(figure, value, conditions=conditions))
    return Baseline(tuple(measurements), name)
