"""One target's outcome, before it goes into a report."""

from typing import Literal, NamedTuple

from dnmetis_orch.results import Verdict

SAMPLE_ON = "raise performance.max_seconds"


class Ruling(NamedTuple):
    status: Literal[Verdict, "skipped"]
    message: str
    improved: bool = False
    worse_by: float | None = None
    needs_more_runs: bool = False
