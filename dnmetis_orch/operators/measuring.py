"""An operator's case: its trials, the smallest input for each kind of fault, and its timing."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from dnmetis_orch.ascendc.line_counts import Lines
from dnmetis_orch.base.errors import NotRun
from dnmetis_orch.cann.soc import saturates
from dnmetis_orch.cases.case_run import CaseRun
from dnmetis_orch.cases.concerns import doubt, failure
from dnmetis_orch.cases.excerpts import KernelListing
from dnmetis_orch.cases.readings import Readings
from dnmetis_orch.cases.workplace import DeviceTurn, Workplace
from dnmetis_orch.judge.measurements import Counts, Measurement
from dnmetis_orch.operators.bench import OperatorBench
from dnmetis_orch.operators.campaign import TOO_SLOW, Campaign
from dnmetis_orch.operators.checks.coverage import coverage_notes
from dnmetis_orch.operators.checks.outcome import FATAL, KINDS, Ran
from dnmetis_orch.operators.declared import DeclaredOperator
from dnmetis_orch.operators.entry import KERNEL_LINES
from dnmetis_orch.operators.fingerprint import code_parts, data_digest
from dnmetis_orch.operators.remarks import (
    allowed_notes,
    not_held_against_it,
    notes_without_golden,
    stand_in_notes,
)
from dnmetis_orch.operators.smallest import shrunk_finding
from dnmetis_orch.operators.timed_readings import timed_readings
from dnmetis_orch.operators.trials.space import SIZES, Space
from dnmetis_orch.operators.worker import OperatorWorker, operator_workers
from dnmetis_orch.results.problems import FAILED_TRIALS
from dnmetis_orch.results.report import SizeBand, Tried

_BANDS = (1, *(16**power for power in range(1, 11)))
_MOST_NOTES = 3
_NOT_REFUSED = "the case expects the operator to refuse it, and it did not"


def _size_bands(space: Space, ran: list[Ran], failed: list[bool]) -> list[SizeBand]:
    sizes = (space.elements(each.trial) for each in ran)
    bands = [next((band for band in _BANDS if size <= band), _BANDS[-1]) for size in sizes]
    trials, failures = (
        Counter(bands),
        Counter(b for b, bad in zip(bands, failed, strict=True) if bad),
    )
    return [
        SizeBand(up_to=band, trials=trials[band], failed=failures[band]) for band in sorted(trials)
    ]


def _is_tested_elsewhere(case: DeclaredOperator, worker: OperatorWorker, output: str) -> bool:
    """A listed case may be about zeros, if the entry has another that a dead kernel would fail."""
    if case.peers is None:
        return True
    return any(
        worker.worker.call(OperatorBench.has_nontrivial, output, space, trial)
        for space, trial in case.peers
    )


def _beyond_the_chip(case: DeclaredOperator, run: CaseRun) -> dict[str, Tried]:
    has_floats = any("float" in plan.dtype for plan in case.space.inputs)
    if has_floats and case.space.golden and saturates(run.result.soc or ""):
        return {"NaN and infinities": Tried(why="this chip has none")}
    return {}


def _share_of_lines(lines: Lines | None) -> Iterator[Measurement]:
    if have_run := [has_run for own in (lines or {}).values() for has_run in own.values()]:
        counts = Counts(sum(have_run), len(have_run))
        yield Measurement(KERNEL_LINES, counts.hits / counts.total, counts)


def _with_an_expected_refusal(
    run: CaseRun, case: DeclaredOperator, only: Ran, kernel_ran: str
) -> CaseRun:
    refusal = only.outcome.faults.get("refused")
    count = Measurement(FAILED_TRIALS, float(not refusal), Counts(int(not refusal), 1))
    note = f"refused, as expected: {refusal}" if refusal else failure(_NOT_REFUSED)
    notes = (note, *stand_in_notes(case, kernel_ran), *case.doubts)
    return replace(run, readings=Readings((count,), notes)).reporting(
        samples=1, kernel_ran=kernel_ran
    )


def measure_operator(
    case: DeclaredOperator, run: CaseRun, place: Workplace, turn: DeviceTurn
) -> CaseRun:
    workers = turn.shared("workers", partial(operator_workers, place, turn))
    folder = place.out / case.name
    with ExitStack() as taken:
        for worker in workers:
            taken.enter_context(worker.taking_on(case, run.result.soc or "", folder))
        return _measured(run, case, workers, place, folder)


def _measured(
    run: CaseRun,
    case: DeclaredOperator,
    workers: list[OperatorWorker],
    place: Workplace,
    folder: Path,
) -> CaseRun:
    ours, settings, declared = workers[0], place.settings, case.space.declaration
    listing = KernelListing(place.site, declared.vendor, declared.op_type, run.result.soc or "")
    campaign = Campaign(case, ours, folder, emulated=run.result.emulated)
    campaign.run()
    ran, kernel_ran = campaign.ran, campaign.kernel_ran
    if not ran:
        raise NotRun(
            f"no trial ran: {next(each.why for each in campaign.tried.values() if each.why)}"
        )
    if case.space.must_refuse:
        return _with_an_expected_refusal(run, case, ran[0], kernel_ran)
    lines = (
        ours.worker.call(OperatorBench.lines) if kernel_ran == "cpu" and not case.listed else None
    )
    sized = [each for each in ran if each.trial.kind == SIZES]
    refused = sum("refused" in each.outcome.faults for each in sized)
    excused = {"refused"} if case.entry.allow_refusals or refused == len(sized) else set()
    allowed = [k for k in case.entry.allow if any(k in each.outcome.faults for each in ran)]
    unsure = not_held_against_it(case, campaign)
    excused.update(allowed, unsure)
    failed = [bool(each.outcome.faults.keys() - excused) for each in ran]
    kinds = [k for k in KINDS if k not in excused and any(k in each.outcome.faults for each in ran)]
    findings = [
        shrunk_finding(
            case,
            ours,
            kind,
            ran,
            folder / ("smallest" if kind == kinds[0] else f"smallest-{kind}"),
            listing,
        )
        for kind in kinds
    ]
    notes = [*stand_in_notes(case, kernel_ran), *allowed_notes(ran, allowed), *campaign.remarks]
    notes += sorted({note for each in ran for note in each.outcome.notes})[:_MOST_NOTES]
    if padded := sorted(set().union(*(each.outcome.padded for each in ran))):
        notes.append(f"it writes into the padding that aclrtMalloc adds to {', '.join(padded)}")
    if case.space.golden:
        notes += coverage_notes(
            case.entry, case.space, ran, partial(_is_tested_elsewhere, case, ours)
        )
    else:
        notes += notes_without_golden(case, campaign, [k for k in unsure if k not in allowed])
    if campaign.left_a_failure_out:
        notes.append(doubt(f"a stored failure did not run: {TOO_SLOW}"))
    count = Measurement(FAILED_TRIALS, sum(failed) / len(ran), Counts(sum(failed), len(ran)))
    unrun = {f: [n for n in sorted(own) if not own[n]] for f, own in (lines or {}).items()}
    readings, baseline = Readings((count, *_share_of_lines(lines)), tuple(notes)), None
    is_timed = case.listed and case.entry.performance and not settings.no_speed
    if is_timed and case.space.golden and kernel_ran != "cpu" and not (kinds or refused):
        timed, baseline = timed_readings(case, workers, settings)
        readings += timed
    run = replace(run, readings=readings, baseline=baseline).noting(*case.doubts)
    run = run.reporting(
        library=ours.as_the_user_has_it(ours.library),
        outputs=[plan.name for plan in case.space.outputs],
        samples=len(ran),
        dataset_digest=data_digest(case),
        kernel_ran=kernel_ran,
        findings=findings,
        sizes=_size_bands(case.space, ran, failed),
        tried={} if case.listed else campaign.tried | _beyond_the_chip(case, run),
        tiling_keys=sorted(campaign.tiling_keys),
        lines_not_run={file: numbers for file, numbers in unrun.items() if numbers},
        source_not_run=listing.not_run(unrun),
    )
    unexplained = {
        kind for each in ran if not each.outcome.has_stopped for kind in each.outcome.faults
    }
    if fatal := next((kind for kind in FATAL if kind in unexplained - {*unsure}), None):
        return run.with_error(f"the kernel {fatal}; log: {ours.log}")
    for owner, digests in ours.worker.call(OperatorBench.files_read).items():
        run = run.observing(code_parts(owner, digests))
    return run
