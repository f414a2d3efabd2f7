"""From one case's evidence to its metrics and the verdict on each target."""

import math
from typing import Literal

from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.speed import PHASES
from dnmetis_orch.judge.statistics import wilson_interval
from dnmetis_orch.judge.targets import Standard, compare, judge_rule, rules_of
from dnmetis_orch.results import CaseResult, Report, Tally, TargetResult
from dnmetis_orch.scenario.cases import Case

SetAside = tuple[Literal["skipped", "inconclusive"], str]
_SETTINGS = {
    "throughput": "another number of streams",
    "reference": "another reference, or other tolerances",
    "labels": "another label_offset or output",
    "user": "another metric function, or other options",
}


def _finite(metrics: dict[str, float] | dict[str, float | None]) -> dict[str, float]:
    return {name: v for name, v in metrics.items() if v is not None and math.isfinite(v)}


def live_standard(baseline: Evidence) -> Standard:
    return Standard(_finite(baseline.metrics()), live=baseline)


def pinned_standard(ours: CaseResult, pinned: Report) -> Standard:
    def likeness(case: CaseResult) -> tuple[bool, bool]:
        return case.soc == ours.soc, case.name == ours.name

    alike = [
        c
        for c in pinned.cases
        if c.model == ours.model and (c.batch == ours.batch or c.name == ours.name)
    ]
    if not alike:
        return Standard({}, unusable=f"the baseline has no case {ours.name}")
    theirs = max(alike, key=likeness)
    where = (
        "on the emulator, and this run was not"
        if theirs.emulated
        else "on hardware, and this run was emulated"
    )
    changed = {key for key, value in theirs.conditions.items() if ours.conditions.get(key) != value}
    differences = (
        (theirs.status == "error", "ended in an error"),
        (pinned.error is not None, "is from a run that ended in an error"),
        (theirs.status == "converted", "was only converted"),
        (theirs.backend != ours.backend, f"was measured on the backend {theirs.backend}"),
        ("backend" in changed, "was measured with other backend options"),
        (theirs.emulated != ours.emulated, f"was measured {where}"),
        (theirs.soc != ours.soc, f"was measured on {theirs.soc}, not {ours.soc}"),
        (theirs.batch != ours.batch, f"was measured at batch {theirs.batch}"),
        (
            theirs.dataset_digest != ours.dataset_digest,
            "was measured on other data or preprocessing",
        ),
    )
    if reason := next((text for differs, text in differences if differs), None):
        return Standard({}, unusable=f"the baseline's {theirs.name} {reason}")
    reasons = {
        source: f"the baseline's {theirs.name} was measured with {setting}"
        for source, setting in _SETTINGS.items()
        if source in changed
    }
    return Standard(_finite(theirs.metrics), not_comparable=reasons)


def is_settled(case: Case, phase: str, evidence: Evidence, baseline: Evidence | None) -> bool:
    """Whether sampling this phase for longer could still change a verdict."""
    for name, target in case.targets.items():
        metric = case.model.metrics[name]
        for rule, limit in rules_of(target) if metric.source == phase else ():
            if rule == "max_regression" and baseline is None:
                continue
            standard = Standard({name: baseline.timings.value(name)} if baseline else {}, baseline)
            value = evidence.timings.value(name)
            if (
                judge_rule(name, metric, rule, limit, value, evidence, standard).status
                == "inconclusive"
            ):
                return False
    return True


def record_evidence(
    result: CaseResult, case: Case, evidence: Evidence, standard: Standard, speed: SetAside | None
) -> None:
    """Fills in the figures and targets. `speed` sets the speed targets aside, with a status."""
    values, known = evidence.metrics(), case.model.metrics
    finite = _finite(values)
    result.metrics = {name: finite.get(name) for name in values}
    result.counts = {
        name: Tally(
            hits=hits, total=evidence.samples, interval=wilson_interval(hits, evidence.samples)
        )
        for name, hits in evidence.hits.items()
    }
    result.timed_runs = {
        p: evidence.timings.runs(p) for p in PHASES if p in evidence.timings.rounds
    }
    result.notes += evidence.notes + evidence.timings.unsettled()
    live = (evidence, standard.live) if standard.live else None
    result.comparisons = {
        name: compare(name, known[name], value, standard.metrics[name], live)
        for name, value in finite.items()
        if name in standard.metrics and known[name].source not in standard.not_comparable
    }
    for name, target in case.targets.items():
        for rule, limit in rules_of(target):
            if speed and known[name].is_speed:
                status, why = speed
                result.targets.append(
                    TargetResult(
                        metric=name,
                        rule=rule,
                        limit=limit,
                        value=finite.get(name),
                        status=status,
                        message=why,
                    )
                )
            else:
                result.targets.append(
                    judge_rule(name, known[name], rule, limit, values.get(name), evidence, standard)
                )
