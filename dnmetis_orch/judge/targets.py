"""Whether each target holds."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Literal, NamedTuple

from dnmetis_orch.measurements import Baseline, Counts, Measurement, Rounds, Rule
from dnmetis_orch.results import Comparison, TargetResult, Verdict

_SAMPLE_ON = "raise performance.max_seconds"


class Ruling(NamedTuple):
    status: Literal[Verdict, "skipped"]
    message: str
    improved: bool = False
    worse_by: float | None = None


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


def _judge_count(rule: Rule, hits: int, total: int) -> Ruling:
    exact = Fraction(str(rule.limit)) * total
    miss = math.ceil(exact) - hits if rule.kind == "min" else hits - math.floor(exact)
    if miss <= 0 or hits / total == rule.limit:
        return Ruling("passed", f"{hits}/{total}")
    return Ruling("failed", f"{hits}/{total}, {miss} {'short' if rule.kind == 'min' else 'over'}")


def _judge_bound(rule: Rule, ours: Measurement) -> Ruling:
    value, limit, evidence = ours.value, rule.limit, ours.evidence
    if isinstance(evidence, Counts):
        return _judge_count(rule, *evidence)
    if evidence and evidence.quantile is not None:
        from dnmetis_orch.judge.speed import judge_percentile

        return Ruling(*judge_percentile(rule, evidence, evidence.quantile))
    holds = value >= limit if rule.kind == "min" else value <= limit
    shown = f"{beside(100 * value, 100 * limit)}%" if ours.as_percentage else beside(value, limit)
    return Ruling("passed" if holds else "failed", shown)


def compare(ours: Measurement, baseline: Baseline) -> Comparison | str:
    """Or why the two cannot be compared."""
    found = (m for m in baseline.measurements if m.name == ours.name and math.isfinite(m.value))
    if (theirs := next(found, None)) is None:
        return baseline.unusable or f"the baseline has no {ours.name}"
    if ours.conditions and theirs.conditions and ours.conditions.digest != theirs.conditions.digest:
        return f"{baseline.name} was measured with {ours.conditions.otherwise}"
    interval = None
    if (
        baseline.in_turns
        and isinstance(ours.evidence, Rounds)
        and isinstance(theirs.evidence, Rounds)
    ):
        from dnmetis_orch.judge.speed import interval_of_ratio

        interval = interval_of_ratio(ours.evidence, theirs.evidence)
    has_ratio = theirs.value and math.isfinite(ours.value / theirs.value)
    ratio = ours.value / theirs.value if has_ratio else None
    return Comparison(baseline=theirs.value, ratio=ratio, interval=interval)


def _judge_regression(rule: Rule, ours: Measurement, baseline: Baseline) -> Ruling:
    """One-sided: only a change in the metric's bad direction counts."""
    if isinstance(comparison := compare(ours, baseline), str):
        return Ruling("inconclusive", comparison)
    sign = 1 if rule.figure.better == "lower" else -1
    message, worse_by = against(ours.value, comparison.baseline), None
    if isinstance(ours.evidence, Counts):
        message = f"{ours.evidence.hits}/{ours.evidence.total}: {message}"
    if comparison.ratio is not None:
        change = (ours.value - comparison.baseline) / abs(comparison.baseline)
        message, worse_by = f"{message}, {change:+.2%}", sign * change

    # The least and the most that it may be worse by, against what is allowed.
    least: Fraction | float
    most: Fraction | float
    if not (baseline.in_turns and isinstance(ours.evidence, Rounds)):
        theirs = Fraction(str(comparison.baseline))
        least = most = sign * (Fraction(str(ours.value)) - theirs)
        allowed: Fraction | float = Fraction(str(rule.limit)) * abs(theirs)
    elif comparison.interval is None:
        message += f", on too few runs to tell; {_SAMPLE_ON}"
        return Ruling("inconclusive", message, worse_by=worse_by)
    else:
        low, high = comparison.interval
        message += f" ({low - 1:+.2%} to {high - 1:+.2%})"
        (least, most), allowed = sorted((sign * (low - 1), sign * (high - 1))), rule.limit
    if least > allowed:
        return Ruling("failed", message, worse_by=worse_by)
    if most > allowed:
        message += f", which spans the allowance; {_SAMPLE_ON}"
        return Ruling("inconclusive", message, worse_by=worse_by)
    return Ruling("passed", f"{message}, improved" if most < 0 else message, most < 0, worse_by)


def _judge_rule(rule: Rule, ours: Measurement | None, baseline: Baseline) -> Ruling:
    if ours is None:
        return Ruling("inconclusive", "this backend or device does not report it")
    if ours.defect:
        return Ruling("failed", ours.defect)
    if not math.isfinite(ours.value):
        ruling = Ruling("failed", f"the value is {ours.value}")
    elif rule.kind == "max_regression":
        ruling = _judge_regression(rule, ours, baseline)
    else:
        ruling = _judge_bound(rule, ours)
    if ruling.status == "failed" and ours.diagnosis:
        return ruling._replace(message=f"{ruling.message}; {ours.diagnosis}")
    return ruling


def judge(
    rules: Iterable[Rule],
    measurements: Iterable[Measurement],
    baseline: Baseline,
    on_speed: Ruling | None = None,
) -> list[TargetResult]:
    """`on_speed` stands for the verdict on every speed target, in a run that cannot judge them."""
    by_name, results = {measurement.name: measurement for measurement in measurements}, []
    for rule in rules:
        ours = by_name.get(rule.metric)
        ruling = on_speed if on_speed and rule.figure.speed else _judge_rule(rule, ours, baseline)
        value = ours.value if ours and math.isfinite(ours.value) else None
        results.append(
            TargetResult(
                metric=rule.metric,
                rule=rule.kind,
                limit=rule.limit,
                value=value,
                **ruling._asdict(),
            )
        )
    return results
