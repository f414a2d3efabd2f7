"""Digests of files, remembered for as long as a file's inode, size, mtime and ctime stand.

No call can set a ctime, so an edit that keeps the size and the mtime is still noticed.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from dnmetis_orch.base.files import write_atomically
from dnmetis_orch.base.files.caches import INDEX
from dnmetis_orch.base.host import usable_cores

CLOCK_TICK_NS = 20_000_000  # twice the longest tick with which Linux stamps files
_COARSE_TICK_NS = 2_000_000_000
_MOST_THREADS, _BYTES_FOR_A_THREAD = 16, 16 << 20
_WORTH_A_HAND_OVER = 256 << 10  # threads that hash smaller files mostly wait for the GIL

_may_write = ContextVar("may_write", default=True)


@contextmanager
def read_only_caches() -> Iterator[None]:
    token = _may_write.set(False)
    try:
        yield
    finally:
        _may_write.reset(token)


def may_write_caches() -> bool:
    return _may_write.get()


def digest_of(value: object) -> str:
    """A digest of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def hash_file(path: str | Path, algorithm: Callable[[], Any] = hashlib.sha256) -> str:
    with open(path, "rb", buffering=0) as file:
        return str(hashlib.file_digest(file, algorithm).hexdigest())


def _hash_all(paths: list[str], size: int, algorithm: Callable[[], Any]) -> list[str]:
    def in_turn(own: list[str]) -> list[str]:
        return [hash_file(path, algorithm) for path in own]

    threads = min(usable_cores(), _MOST_THREADS, len(paths), size // _BYTES_FOR_A_THREAD)
    if threads < 2 or size < len(paths) * _WORTH_A_HAND_OVER:
        return in_turn(paths)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        # In short runs, so that Ctrl-C does not wait for the whole dataset.
        runs = pool.map(in_turn, (paths[i : i + 32] for i in range(0, len(paths), 32)))
        return [digest for run in runs for digest in run]


def signature(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def has_settled(status: os.stat_result, read_at_ns: int) -> bool:
    """Whether any edit since `read_at_ns` must have given the file another ctime."""
    whole_seconds = status.st_ctime_ns % 1_000_000_000 == 0
    return read_at_ns - status.st_ctime_ns > (_COARSE_TICK_NS if whole_seconds else CLOCK_TICK_NS)


def settled_signature(path: Path) -> str | None:
    """None for a file that has only just changed, and so may change again unnoticed."""
    status = path.stat()
    return signature(status) if has_settled(status, time.time_ns()) else None


def _entry(kind: str, key: object) -> Path:
    return INDEX.folder / f"{kind}-{digest_of(key)[:32]}.json"


def recall(kind: str, key: object) -> Any:
    """What `remember` stored, or None. A damaged entry is a miss."""
    try:
        stored = json.loads(_entry(kind, key).read_bytes())
        return stored["value"] if stored["version"] == 1 else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remember(kind: str, key: object, value: object) -> None:
    if _may_write.get():
        with suppress(OSError):  # a cache that cannot be written only costs time
            path = _entry(kind, key)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps({"version": 1, "value": value}).encode())


def hash_files(
    root: str,
    files: Mapping[str, os.stat_result],
    group: object = None,
    algorithm: Callable[[], Any] = hashlib.sha256,
) -> list[str]:
    """The digests of `files`, named relative to `root`. One cache entry holds the whole group."""
    key = [root, group, algorithm().name]
    known: dict[str, str] = recall("files", key) or {}
    signatures = [signature(status) for status in files.values()]
    unknown = {
        mark: name for mark, name in zip(signatures, files, strict=True) if mark not in known
    }
    if not unknown:
        return [known[mark] for mark in signatures]

    started = time.time_ns()
    paths = [os.path.join(root, name) for name in unknown.values()]
    size = sum(files[name].st_size for name in unknown.values())
    known |= zip(unknown, _hash_all(paths, size, algorithm), strict=True)
    marked = zip(signatures, files.values(), strict=True)
    remember("files", key, {mark: known[mark] for mark, s in marked if has_settled(s, started)})
    return [known[mark] for mark in signatures]


def seed_hashes(root: str, written: list[tuple[os.stat_result, str]]) -> None:
    """Records the digests of files that we just wrote, where nobody else can reach them yet."""
    newest = max((status.st_ctime_ns for status, _ in written), default=0)
    time.sleep(min(max(newest + CLOCK_TICK_NS + 1 - time.time_ns(), 0), CLOCK_TICK_NS + 1) / 1e9)
    now = time.time_ns()
    remember(
        "files",
        [root, None, "sha256"],
        {signature(s): d for s, d in written if has_settled(s, now)},
    )


def files_under(root: Path, above: tuple[str, ...] = ()) -> list[str]:
    """Relative names, sorted, through links to folders too, except back to a folder `above`."""
    if (real := os.path.realpath(root)) in above:
        return []
    names = []
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        if entry.is_dir():
            names += [f"{entry.name}/{name}" for name in files_under(Path(entry), (*above, real))]
        elif entry.is_file():
            names.append(entry.name)
    return names


def hash_path(path: Path) -> str:
    """The digest of a file, or of the names and contents of the files under a directory."""
    if not path.is_dir():
        return hash_files(str(path.parent), {path.name: path.stat()}, path.name)[0]
    found = {name: (path / name).stat() for name in files_under(path)}
    return digest_of([list(found), hash_files(str(path), found, "tree")])
