"""A case's baseline: its live one, or its like in a pinned report."""

import json
import math
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from dnmetis_orch.base.errors import WARNING, InputError, some
from dnmetis_orch.base.text import read_text
from dnmetis_orch.case_inputs import conversion_inputs, inputs_of
from dnmetis_orch.instrument import FILES, other_files
from dnmetis_orch.measurements import NO_BASELINE, Baseline, Measurement, figure_name
from dnmetis_orch.results import MOST_FILES_LISTED, CaseResult, Report
from dnmetis_orch.runtime.case_run import CaseRun, Measured
from dnmetis_orch.scenario.cases import AnyCase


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


def baseline_for(run: CaseRun, pinned: Report | None, *, records: bool = False) -> Baseline:
    """`records`: whether a case that is not pinned is yet to be."""
    if run.measured and run.measured.baseline:
        conversion = run.baseline_artifact and run.baseline_artifact.conversion
        inputs = conversion_inputs(conversion) if conversion else {}
        return Baseline(run.measured.baseline.measurements, in_turns=True, inputs=inputs)
    if not pinned:
        return NO_BASELINE
    batch = run.measured.description.batch if run.measured else run.case.batch
    if (theirs := like_of(run.case, run.placement.soc, batch, pinned, exactly=records)) is None:
        lacks = f"the baseline has no case {run.case.name}"
        return Baseline(unusable=lacks, is_yet_to_be_recorded=records)
    found = _pinned(run, run.measured, theirs, pinned) if run.measured else NO_BASELINE
    had_failed = f"{WARNING}the baseline's {theirs.name} had failed; accept a run that passes"
    notes = (*found.notes, *[had_failed] * (theirs.status == "failed"))
    return replace(found, notes=notes, inputs=inputs_of(theirs, pinned.opps))


def like_of(
    case: AnyCase, soc: str | None, batch: int | None, pinned: Report, *, exactly: bool = False
) -> CaseResult | None:
    """Unless `exactly`, also one under another name on another SoC, to say so."""
    alike = [
        other
        for other in pinned.cases
        if other.model == case.subject.name
        and (other.name == case.name or (batch and other.batch == batch))
        and (other.name == case.name or other.soc == soc or not exactly)
    ]
    return max(alike, key=lambda other: (other.soc == soc, other.name == case.name), default=None)


def _pinned(run: CaseRun, measured: Measured, theirs: CaseResult, pinned: Report) -> Baseline:
    case, soc, batch = run.case, run.placement.soc, measured.description.batch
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
        *(
            (
                theirs.conditions.get(key := source + FILES)
                not in (None, measured.conditions.get(key)),
                f"was measured with {other_files(_changed_files(source, measured, theirs))}",
            )
            for source in ("dataset", "backend")
        ),
    )
    if reason := next((text for differs, text in differences if differs), None):
        return Baseline(unusable=f"{name} {reason}")
    by_figure = {
        figure: each.conditions_in(theirs.conditions, _changed_files(each.source, measured, theirs))
        for figure, each in case.sources.items()
        # Otherwise the name stood for another's figure then: a user's map, say, and not ours.
        if (each.source in theirs.conditions) >= (each.source in measured.conditions)
    }
    intervals = {
        figure: (low, math.inf if high is None else high)
        for figure, (low, high) in theirs.intervals.items()
    }
    measurements = tuple(
        Measurement(figure, value, conditions=by_figure[whole], interval=intervals.get(figure))
        for figure, value in theirs.metrics.items()
        if value is not None and (whole := figure_name(figure, by_figure)) in by_figure
    )
    if theirs.method > 1:
        return Baseline(measurements, name)
    return Baseline(measurements, name, by_first_method=True, notes=_lacks(name, run, measured))


def _changed_files(source: str, measured: Measured, theirs: CaseResult) -> list[str]:
    ours = dict(sorted(measured.readings.files_read.get(source, {}).items())[:MOST_FILES_LISTED])
    return sorted({name for name, _ in ours.items() ^ theirs.files_read.get(source, {}).items()})


def _lacks(name: str, run: CaseRun, measured: Measured) -> tuple[str, ...]:
    """What a comparison with a report of method 1 cannot show."""
    compared = [
        rule for rule in run.case.rules if rule.kind == "max_regression" and not rule.against
    ]
    files = sorted({name for read in measured.readings.files_read.values() for name in read})
    lacking = []
    if any(rule.figure.speed for rule in compared):
        lacking.append("intervals for its timings, which are of at most eight batches")
    if files:
        lacking.append(f"digests of {some(files, 3)}, so an edit there goes unnoticed")
    if any(m.by_first_method is not None for m in measured.readings.measurements):
        lacking.append("signed inputs, which are left out of the comparison")
    note = f"{WARNING}{name} is from an earlier release, and lacks {'; and '.join(lacking)}"
    return (f"{note}; pin a newer report",) if compared and lacking else ()
