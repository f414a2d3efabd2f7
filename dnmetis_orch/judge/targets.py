"""Whether each target holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

import numpy as np

from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.statistics import percentile_verdict
from dnmetis_orch.results import Comparison, TargetResult, Verdict
from dnmetis_orch.scenario.metrics import Metric
from dnmetis_orch.scenario.models import Target

Rule = Literal["min", "max", "max_regression"]
_SAMPLE_ON = "raise performance.max_seconds"


@dataclass(frozen=True)
class Outcome:
    status: Verdict
    message: str
    improved: bool = False


def rules_of(target: Target) -> Iterator[tuple[Rule, float]]:
    limits: dict[Rule, float | None] = {
        "min": target.min,
        "max": target.max,
        "max_regression": target.max_regression,
    }
    yield from ((rule, limit) for rule, limit in limits.items() if limit is not None)


def _texts(value: float) -> Iterator[str]:
    return (f"{value:.{digits}g}" for digits in range(4 if abs(value) < 1e4 else 7, 18))


def _side(value: float, other: float) -> int:
    return (value > other) - (value < other)


def beside(value: float, limit: float) -> str:
    """As few digits as still show which side of the limit the value is on."""
    return next(t for t in _texts(value) if _side(float(t), limit) == _side(value, limit))


def against(value: float, baseline: float) -> str:
    """Both, in as few digits as still show which is larger."""
    for ours, theirs in zip(_texts(value), _texts(baseline), strict=False):
        if _side(float(ours), float(theirs)) == _side(value, baseline):
            return f"{ours} against {theirs}"
    return f"{value} against {baseline}"


def judge_count(hits: int, total: int, rule: Rule, limit: float) -> Outcome:
    exact = Fraction(str(limit)) * total
    miss = math.ceil(exact) - hits if rule == "min" else hits - math.floor(exact)
    if miss <= 0 or hits / total == limit:
        return Outcome("passed", f"{hits}/{total}")
    return Outcome("failed", f"{hits}/{total}, {miss} {'short' if rule == 'min' else 'over'}")


def judge_bound(
    name: str, metric: Metric, rule: Rule, limit: float, value: float, evidence: Evidence
) -> Outcome:
    if name in evidence.hits:
        return judge_count(evidence.hits[name], evidence.samples, rule, limit)
    if metric.quantile is not None:
        samples = np.concatenate(evidence.timings.series(name))
        beyond = int(np.count_nonzero(samples > limit if rule == "max" else samples < limit))
        allowed = 1 - metric.quantile if rule == "max" else metric.quantile
        verdict = percentile_verdict(beyond, len(samples), allowed)
        message = (
            f"{beyond} of {len(samples)} runs {'over' if rule == 'max' else 'under'} the limit"
        )
        unsure = f", too close to {allowed:.0%} or too few to tell; {_SAMPLE_ON}"
        return Outcome(verdict, message + (unsure if verdict == "inconclusive" else ""))
    holds = value >= limit if rule == "min" else value <= limit
    shown = f"{beside(100 * value, 100 * limit)}%" if name == "mismatched" else beside(value, limit)
    return Outcome("passed" if holds else "failed", shown)


def compare(
    name: str, metric: Metric, value: float, baseline: float, live: tuple[Evidence, Evidence] | None
) -> Comparison:
    interval = None
    if live and metric.source in live[0].timings.rounds:
        interval = live[0].timings.interval_against(live[1].timings, name)
    ratio = value / baseline if baseline and math.isfinite(value / baseline) else None
    return Comparison(baseline=baseline, ratio=ratio, interval=interval)


def judge_regression(
    metric: Metric, allowed: float, value: float, comparison: Comparison, *, noisy: bool
) -> Outcome:
    """One-sided: only a change in the metric's bad direction counts."""
    sign = 1 if metric.better == "lower" else -1
    message = against(value, comparison.baseline)
    if comparison.ratio is not None:
        message += f", {(value - comparison.baseline) / abs(comparison.baseline):+.2%}"
    if not noisy:
        ours, theirs = Fraction(str(value)), Fraction(str(comparison.baseline))
        worse_by = sign * (ours - theirs)
        if worse_by > Fraction(str(allowed)) * abs(theirs):
            return Outcome("failed", message)
        return Outcome("passed", message + ", improved" * (worse_by < 0), worse_by < 0)
    if comparison.interval is None:
        return Outcome("inconclusive", f"{message}, on too few runs to tell; {_SAMPLE_ON}")
    low, high = comparison.interval
    message += f" ({low - 1:+.2%} to {high - 1:+.2%})"
    least, most = sorted((sign * (low - 1), sign * (high - 1)))
    if most <= allowed:
        return Outcome("passed", message + ", improved" * (most < 0), most < 0)
    if least > allowed:
        return Outcome("failed", message)
    return Outcome("inconclusive", f"{message}, which spans the allowance; {_SAMPLE_ON}")


@dataclass(frozen=True)
class Standard:
    """What `max_regression` is measured against, or why there is nothing."""

    metrics: dict[str, float]
    live: Evidence | None = None
    unusable: str | None = None
    not_comparable: dict[str, str] = field(default_factory=dict)  # by a metric's source


def judge_rule(
    name: str,
    metric: Metric,
    rule: Rule,
    limit: float,
    value: float | None,
    evidence: Evidence,
    standard: Standard,
) -> TargetResult:
    agreement = evidence.agreement if metric.source == "reference" else None
    worse_by = None
    if agreement and agreement.defect:
        outcome = Outcome("failed", agreement.defect)
    elif value is None:
        outcome = Outcome("inconclusive", "this backend or device does not report it")
    elif not math.isfinite(value):
        outcome = Outcome("failed", f"the value is {value}")
    elif rule != "max_regression":
        outcome = judge_bound(name, metric, rule, limit, value, evidence)
    elif metric.source in standard.not_comparable:
        outcome = Outcome("inconclusive", standard.not_comparable[metric.source])
    elif standard.unusable or name not in standard.metrics:
        outcome = Outcome("inconclusive", standard.unusable or f"the baseline has no {name}")
    else:
        live = (evidence, standard.live) if standard.live else None
        comparison = compare(name, metric, value, standard.metrics[name], live)
        noisy = live is not None and metric.source in evidence.timings.rounds
        outcome = judge_regression(metric, limit, value, comparison, noisy=noisy)
        if name in evidence.hits:
            counted = f"{evidence.hits[name]}/{evidence.samples}: {outcome.message}"
            outcome = replace(outcome, message=counted)
        if comparison.ratio is not None:
            change = (value - comparison.baseline) / abs(comparison.baseline)
            worse_by = change if metric.better == "lower" else -change
    explain = agreement and not agreement.defect and outcome.status == "failed"
    return TargetResult(
        metric=name,
        rule=rule,
        limit=limit,
        value=value if value is not None and math.isfinite(value) else None,
        status=outcome.status,
        message=outcome.message + (f"; {agreement.describe()}" if agreement and explain else ""),
        improved=outcome.improved,
        worse_by=worse_by,
    )
