"""The history's folder: a file for each run, and for each acceptance, that is never changed.

Each appears whole, by a rename, under a name of its own, so jobs share the folder without a lock.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from dnmetis_orch.base.errors import explain_os_error
from dnmetis_orch.base.files import unique_name, write_atomically

_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d.]+Z-(?P<scenario>[0-9a-f]{8})-[0-9a-f]+(-accepted)?\.json")
_MOST_BYTES, _ABANDONED_SECONDS = 256 << 20, 86_400
Kind = Literal["lower", "higher", "lower, timed", "higher, timed"]  # which way is better


class CaseRecord(TypedDict):
    name: str
    status: str
    inputs: dict[str, str]  # beyond the run's
    figures: int  # a place among the run's
    values: list[float]
    drifted: NotRequired[list[str]]  # the figures that failed `max_drift`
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
    accepts: NotRequired[list[str]]  # cases whose level starts afresh, with the values here


_RECORD = TypeAdapter(Record)


def _key(scenario: str) -> str:
    return hashlib.sha256(scenario.encode(errors="replace")).hexdigest()[:8]


class HistoryFolder:
    def __init__(self, path: Path, scenario: str) -> None:
        self._path, self._scenario = path, scenario
        self.damaged: list[str] = []

    def _files(self) -> list[Path]:
        """The oldest first. Other scenarios' are left out, as far as their names tell."""
        named = ((_NAME.fullmatch(path.name), path) for path in self._path.glob("[!.]*.json"))
        key = _key(self._scenario)
        return sorted(path for name, path in named if not name or name["scenario"] == key)

    def add(self, record: Record, at: datetime | None = None) -> Path:
        stamp = (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H%M%S.%fZ")
        suffix = "-accepted" * ("accepts" in record)
        path = self._path / f"{stamp}-{_key(self._scenario)}-{unique_name()[:8]}{suffix}.json"
        head = json.dumps({key: value for key, value in record.items() if key != "cases"})
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in record["cases"])
        self._path.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f'{head[:-1]}, "cases": [\n{lines}\n]}}\n'.encode(), durable=True)
        return path

    def prune(self, keep: int | None) -> None:
        """Also what killed jobs left. Another job may be doing the same."""
        ours = [path for path in self._files() if _NAME.fullmatch(path.name)] if keep else []
        runs = [path for path in ours if not path.stem.endswith("-accepted")]
        for path in ours[: ours.index(runs[-keep])] if keep and len(runs) > keep else ():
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
        """The oldest first. A file that cannot be read is named in `damaged`."""
        for path in self._files()[-most if most else 0 :]:
            if isinstance(found := self._read(path), str):
                self.damaged.append(f"{path}: skipped, as it is not a sound history file: {found}")
            elif found:
                yield found
