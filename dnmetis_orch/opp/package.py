"""A package as plain data. An unchanged package is described from the cache, without unpacking."""

import glob
import hashlib
import os
import platform
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dnmetis_orch.base.digests import digest_of, has_settled, recall, remember, signature
from dnmetis_orch.base.errors import InputError, RunError, explain_os_error, some
from dnmetis_orch.opp import facts
from dnmetis_orch.opp.tree import DIRECTORY, LINK, Files, walk, without_filled_directories

if TYPE_CHECKING:
    from dnmetis_orch.opp.contents import Contents

_DESCRIPTION_FORMAT = 1
MOST_HELD_BYTES = 512 << 20


@dataclass
class Package:
    source: Path
    vendor: str
    sha256: str | None  # None for a directory
    files: Files
    op_lists: dict[str, list[str]]
    libraries: dict[str, tuple[str, list[int]]]
    compiler_version: str | None
    size: int
    held: "Contents | None" = field(default=None, repr=False, compare=False)

    @property
    def op_types(self) -> list[str]:
        return sorted({op_type for listed in self.op_lists.values() for op_type in listed})

    @property
    def socs(self) -> list[str]:
        provisions = filter(None, map(facts.provision_of, self.op_lists))
        return sorted({soc for _, soc in provisions})

    @property
    def architectures(self) -> list[str]:
        """By the best evidence there is: the libraries, their folders, or the file's name."""
        known = "(x86_64|aarch64)"
        from_libraries = {architecture for architecture, _ in self.libraries.values()}
        folders = (
            re.search(f"/lib/linux/{known}(/|$)", name) for name in self.files if "/lib/" in name
        )
        from_name = re.findall(rf"[_-]{known}\.run$", self.source.name)
        return sorted(from_libraries or {found[1] for found in folders if found} or from_name)

    def release_contents(self) -> None:
        """They are unpacked again if they are to be installed."""
        self.held = None

    def take_contents(self) -> "Contents":
        contents, self.held = self.held, None
        if contents is not None:
            return contents
        again = _unpack(self.source)
        if again.files != self.files or again.held is None:
            raise RunError(f"{self.source} changed while it was being installed; run again")
        return again.held


def find_package(pattern: Path) -> Path:
    if os.path.exists(pattern):
        return pattern
    # Folders that exist are taken literally, so a checkout in "job[1]" still works.
    anchor = next(parent for parent in pattern.parents if os.path.isdir(parent))
    relative = str(pattern.relative_to(anchor))
    matches = sorted(glob.glob(relative, root_dir=anchor, recursive=True))
    if len(matches) > 1:
        raise InputError(f"{pattern} matches {len(matches)} packages ({some(matches)}); narrow it")
    if not matches:
        problem = "matches no file" if re.search(r"[*?[]", relative) else "does not exist"
        raise InputError(f"the package {pattern} {problem}")
    return anchor / matches[0]


def _unpack(source: Path) -> Package:
    from dnmetis_orch.opp.contents import File, Link, read_archive, read_directory
    from dnmetis_orch.opp.layout import lay_out

    raw = None if source.is_dir() else source.read_bytes()
    found = read_directory(source) if raw is None else read_archive(raw)
    vendor, contents = lay_out(found, source.name if raw is None else "")
    sha256 = None if raw is None else hashlib.sha256(raw).hexdigest()
    package = Package(source, vendor, sha256, {}, {}, {}, None, 0, contents)
    for name, entry in contents.items():
        if not isinstance(entry, File):
            package.files[name] = LINK + entry.target if isinstance(entry, Link) else DIRECTORY
            continue
        package.files[name] = hashlib.sha256(entry.data).hexdigest()
        package.size += len(entry.data)
        if facts.provision_of(name):
            package.op_lists[name] = facts.op_types_in(name, bytes(entry.data))
        elif name == "version.info":
            package.compiler_version = facts.compiler_version_in(bytes(entry.data))
        elif library := facts.host_library(name, entry.data):
            package.libraries[name] = library
    package.files = without_filled_directories(package.files)
    return package


def _statuses(source: Path) -> dict[str, os.stat_result]:
    statuses = {"": source.stat()}
    if source.is_dir():
        for name, status in walk(str(source)).items():
            linked = os.path.islink(source / name) and os.path.exists(source / name)
            statuses[name] = (source / name).stat() if linked else status
    return statuses


def read_package(source: Path) -> Package:
    try:
        started = time.time_ns()
        statuses = _statuses(source)
        stamp = digest_of({name: signature(status) for name, status in statuses.items()})
        key = [_DESCRIPTION_FORMAT, platform.machine(), source]
        known: dict[str, Any] = recall("package", key) or {}
        if known.pop("stamp", None) == stamp:
            return Package(source, **known)
        package = _unpack(source)
    except OSError as error:
        raise InputError(explain_os_error(error)) from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if all(has_settled(status, started) for status in statuses.values()):
        described = {k: v for k, v in vars(package).items() if k not in ("source", "held")}
        remember("package", key, {**described, "stamp": stamp})
    return package
