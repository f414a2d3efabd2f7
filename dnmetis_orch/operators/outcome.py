"""What a worker says of one trial."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

FATAL = ("crashed", "hung")
# The likeliest cause of the others first.
KINDS = (
    *FATAL,
    "out_of_bounds",
    "unwritten",
    "input_modified",
    "not_deterministic",
    "wrong_value",
    "refused",
)


class Outcome(NamedTuple):
    faults: Mapping[str, str] = {}  # a message for each kind
    outputs: frozenset[str] = frozenset()
    told: frozenset[str] = frozenset()  # those that would have failed, had they been zeros
    padded: frozenset[str] = frozenset()  # the buffers whose padding was written
    users_error: str | None = None
    map: Sequence[float] = ()
    culprits: Mapping[str, float] = {}  # the inputs at a wrong element
