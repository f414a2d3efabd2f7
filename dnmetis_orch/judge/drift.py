"""`max_drift`: this run against the best level that the history really held."""

from statistics import median

from dnmetis_orch.judge.ruling import Ruling
from dnmetis_orch.measurements import Past, Rule

LEAST_RUNS = 3
_WIDEST_STRETCH = 9
# A timing that is this far past anything in the history needs no second night.
_TIMES_ANY_SEEN, _AT_MOST = 10, 0.5


def as_stored(value: float) -> float:
    return float(f"{value:.6g}")


def held_level(values: tuple[float, ...], sign: int) -> float:
    """The best median of a stretch of runs, which one lucky night cannot set."""
    width = min(max(len(values) // 3 | 1, LEAST_RUNS), _WIDEST_STRETCH, len(values))
    stretches = (values[start : start + width] for start in range(len(values) - width + 1))
    return sign * min(sign * median(stretch) for stretch in stretches)


def judge_drift(rule: Rule, value: float, past: Past) -> Ruling:
    if len(past.held) < (1 if past.is_accepted else LEAST_RUNS):
        if past.was_failing:
            return Ruling(
                "inconclusive", "it was failing, and its level is no longer in the history"
            )
        return Ruling("skipped", f"needs {LEAST_RUNS} comparable runs, and has {len(past.held)}")
    sign, value = 1 if rule.figure.better == "lower" else -1, as_stored(value)
    level = held_level(past.held, sign)

    def is_beyond(each: float, allowed: float = rule.limit) -> bool:
        return sign * (each - level) > (allowed + 1e-12) * abs(level)

    change = (value - level) / abs(level) if level else None
    message = f"{value:.4g} against a level of {level:.4g}"
    message += "" if change is None else f", {change:+.2%}"
    worse_by = None if change is None else sign * change
    if not is_beyond(value):
        return Ruling("passed", message, worse_by=worse_by)
    usual = median(past.held)
    seen = max(abs(each - usual) for each in past.held) / (abs(usual) or 1)
    is_plain = not rule.figure.speed or is_beyond(value, min(_TIMES_ANY_SEEN * seen, _AT_MOST))
    if is_plain or (past.latest is not None and is_beyond(past.latest)):
        return Ruling("failed", message, worse_by=worse_by)
    lone = "one such run may be noise, and a second in a row will fail"
    return Ruling("skipped", f"{message}; {lone}", worse_by=worse_by)
