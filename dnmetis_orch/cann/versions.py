"""CANN's versions, in the order of release: 8.0.RC3.alpha001, 8.0.RC3, 8.0.0, 8.0.1."""

import operator
import re
from itertools import takewhile

_CONDITION = re.compile(r"\s*(===?|!=|~=|<=?|>=?)?\s*v?(\d(?:[.-]?[a-z\d]){0,40})(\.\*)?\s*")
_STAGES = {"t": -4, "alpha": -3, "a": -3, "beta": -2, "b": -2, "rc": -1}
_COMPARISONS = {
    "==": operator.eq,
    "===": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~=": operator.ge,
}


def _fields(version: str) -> list[int]:
    """A stage on the way to a release is a negative field, so that it comes before the release."""
    # A build number, such as B028, and any other word say nothing of the order.
    words = re.findall(r"\d{1,9}|[a-z]+", re.sub(r"\.b0\d\d.*", "", version.lower()))
    return [int(w) if w.isdecimal() else _STAGES[w] for w in words if w.isdecimal() or w in _STAGES]


def _holds(version: str, sign: str, written: str, is_prefix: bool) -> bool:
    ours, theirs = _fields(version), _fields(written)
    if len(theirs) <= 2:  # a series, which its release candidates are part of
        ours = list(takewhile(lambda field: field >= 0, ours))
    length = max(len(ours), len(theirs))
    padded = [fields + [0] * (length - len(fields)) for fields in (ours, theirs)]
    if is_prefix:
        return (padded[0][: len(theirs)] == theirs) == (sign != "!=")
    series = theirs[: max(1, min(len(theirs) - 1, 2))]
    return bool(_COMPARISONS[sign](*padded)) and (sign != "~=" or ours[: len(series)] == series)


def _conditions(specifier: str) -> list[tuple[str, str, bool]]:
    conditions = []
    for text in filter(str.strip, specifier.lower().split(",")):
        found = _CONDITION.fullmatch(text)
        words = re.findall("[a-z]+", found[2]) if found else []
        if (
            not found
            or set(words) - {*_STAGES, "spc", "post"}
            or (found[3] and found[1] not in (None, "==", "!="))
        ):
            raise ValueError('write numbers and comparisons, like ">=8.0,<9" or "==8.3.RC2"')
        conditions.append((found[1] or "==", found[2], bool(found[3])))
    return conditions


def checked_specifier(specifier: str) -> str:
    _conditions(specifier)
    return specifier


def satisfies(version: str | None, specifier: str) -> bool:
    if not version or not version[0].isdecimal():
        return False
    return all(_holds(version, *condition) for condition in _conditions(specifier))
