"""The history's folder: a file for each run, and for each acceptance, that is never changed.

Each appears whole, by a rename, under a name of its own, so jobs share the folder without a lock.
"""

import hashlib
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NotRequired

from pydantic import FiniteFloat, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from dnmetis_orch.base.errors import explain_os_error
from dnmetis_orch.base.files import unique_name, write_atomically

_NAME = re.compile(
    r"\d{4}-\d\d-\d\dT[\d.]+Z-(?P<scenario>[0-9a-f]{8})-[0-9a-f]+(?P<kind>-[a-z]+)?\.json"
)
_MOST_BYTES, _ABANDONED_SECONDS = 256 << 20, 86_400
_ACCEPTED = "-accepted"
Kind = Literal["lower", "higher", "lower, timed", "higher, timed"]  # which way is better


class CaseRecord(TypedDict):
    name: str
    status: str
    inputs: dict[str, str]  # beyond the run's
    figures: int  # a place among the run's
    values: list[FiniteFloat]
    drifted: NotRequired[list[str]]  # the figures that failed `max_drift`
    is_wrong: NotRequired[bool]  # it missed a target other than for speed
    is_unproven: NotRequired[bool]  # a target that might have failed was skipped
    earlier_attempts: NotRequired[list[str]]


class Record(TypedDict):
    version: Literal[1]
    scenario: str
    started: str
    inputs: dict[str, str]  # that all of its cases share
    figures: list[dict[str, Kind]]
    cases: list[CaseRecord]
    commit: NotRequired[str]
    job: NotRequired[str]
    error: NotRequired[str]
    is_partial: NotRequired[bool]  # narrowed, rehearsed or rerun
    accepts: NotRequired[list[str]]  # cases whose level starts afresh, with the values here


_RECORD = TypeAdapter(Record)


def _key(scenario: str) -> str:
    return hashlib.sha256(scenario.encode(errors="replace")).hexdigest()[:8]


def _kind_of(record: Record) -> str:
    """Each kind is counted apart, so that others cannot crowd out the runs that hold a level."""
    if "accepts" in record:
        return _ACCEPTED
    if record.get("is_partial") or "error" in record:
        return "-partial"
    return "-drifted" * any("drifted" in case for case in record["cases"])


class HistoryFolder:
    def __init__(self, path: Path, scenario: str) -> None:
        self._path, self._scenario = path, scenario
        self.damaged: list[str] = []

    def _files(self) -> dict[str | None, list[Path]]:
        """By kind, the oldest first; None for names that are not ours. Not other scenarios'."""
        kinds: dict[str | None, list[Path]] = defaultdict(list)
        key = _key(self._scenario)
        for path in sorted(self._path.glob("[!.]*.json")):
            if not (name := _NAME.fullmatch(path.name)) or name["scenario"] == key:
                kinds[(name["kind"] or "") if name else None].append(path)
        return kinds

    def add(self, record: Record, at: datetime | None = None) -> Path:
        stamp = (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H%M%S.%fZ")
        suffix = _kind_of(record)
        path = self._path / f"{stamp}-{_key(self._scenario)}-{unique_name()[:8]}{suffix}.json"
        head = json.dumps({key: value for key, value in record.items() if key != "cases"})
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in record["cases"])
        self._path.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f'{head[:-1]}, "cases": [\n{lines}\n]}}\n'.encode(), durable=True)
        return path

    def prune(self, keep: int | None) -> None:
        """Also what killed jobs left. Another job may be doing the same."""
        runs = (paths for kind, paths in self._files().items() if kind not in (None, _ACCEPTED))
        for path in (path for paths in runs for path in paths[:-keep]) if keep else ():
            with suppress(OSError):
                path.unlink()
        for path in self._path.glob(f".{'[0-9a-f]' * 16}.tmp"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()

    def _read(self, path: Path) -> Record | str | None:
        """Or what is wrong with it."""
        try:
            if not path.is_file() or path.stat().st_size > _MOST_BYTES:
                return "not a file of at most 256 MiB" if path.exists() else None
            record = _RECORD.validate_json(path.read_bytes())
        except FileNotFoundError:
            return None  # pruned meanwhile
        except OSError as error:
            return explain_os_error(error)
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("version",) and first["type"] == "literal_error":
                return "from a later release; upgrade dnmetis"
            return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        counts = dict(enumerate(map(len, record["figures"])))
        if any(counts.get(case["figures"]) != len(case["values"]) for case in record["cases"]):
            return "a case has other values than figures"
        return record if record["scenario"] == self._scenario else None

    def records(self, most: int | None = None) -> Iterator[Record]:
        """The oldest first, and `most` of each kind. An unreadable file is named in `damaged`."""
        for path in sorted(p for paths in self._files().values() for p in paths[-(most or 0) :]):
            if isinstance(found := self._read(path), str):
                self.damaged.append(f"{path}: skipped, as it is not a sound history file: {found}")
            elif found:
                yield found
