"""What a worker is asked to measure."""

from dataclasses import dataclass
from pathlib import Path

from dnmetis_orch.data.index import Index
from dnmetis_orch.scenario.cases import Case

ACTIVITY_SIZE = 64  # DNM_ACTIVITY_SIZE
ACTIVITY_SLOTS = 32  # one for each stream


@dataclass(frozen=True)
class Job:
    case: Case
    model: Path  # after conversion
    device: int
    acl_libraries: tuple[Path, ...]
    index: Index | None
    folder: Path
    is_baseline: bool = False  # its outputs and predictions are not saved
