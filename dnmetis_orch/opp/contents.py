"""The files of a package, read into memory from a runfile, a tar archive or a directory."""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import stat
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files import LFS_POINTER
from dnmetis_orch.opp.runfile import archives_in
from dnmetis_orch.opp.tree import leaves_root, walk

MOST_BYTES = 4 << 30
MOST_MEMBERS = 200_000
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNSUPPORTED = {
    b"\x28\xb5\x2f\xfd": "zstd-compressed; repack it with gzip",
    b"PK\x03\x04": "a zip file; unpack it and name the runfile inside",
    b"<": "an HTML or XML page, not a package; download it again",
    LFS_POINTER: "a Git LFS pointer; run git lfs pull",
}


@dataclass(frozen=True)
class File:
    data: bytes | memoryview
    executable: bool = False


@dataclass(frozen=True)
class Link:
    target: str


Contents = dict[str, File | Link | None]  # None is a directory


def _refuse_if_too_large(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"unpacks to more than the limit of {MOST_BYTES >> 30} GiB")


def _decompress(archive: bytes) -> bytes:
    for magic, opener in _DECOMPRESSORS.items():
        if archive.startswith(magic):
            unpacked = io.BytesIO()
            with opener(io.BytesIO(archive)) as stream:
                while block := stream.read(1 << 22):
                    unpacked.write(block)
                    _refuse_if_too_large(unpacked.tell())
            return unpacked.getvalue()
    if archive[257:262] != b"ustar":
        guess = next(
            (
                what
                for magic, what in _UNSUPPORTED.items()
                if archive[:99].lstrip().startswith(magic)
            ),
            None,
        )
        raise InputError(
            guess or "not a runfile, a tar archive (plain, gzip, bzip2, xz) or a folder"
        )
    _refuse_if_too_large(len(archive))
    return archive


def _member_name(name: str) -> str:
    if name.startswith("/") or ".." in name.split("/") or "\0" in name:
        raise InputError(f"its member {name!r} would land outside the package")
    return posixpath.normpath(name)


def _read_tar(raw: bytes) -> Contents:
    contents: Contents = {}
    with tarfile.open(fileobj=io.BytesIO(raw), mode="r:") as archive:
        for count, member in enumerate(archive, start=1):
            if count > MOST_MEMBERS:
                raise InputError(f"has more than the limit of {MOST_MEMBERS:,} members")
            name = _member_name(member.name)
            if member.isdir():
                contents[name] = None
            elif member.issym():
                contents[name] = Link(member.linkname)
            elif member.islnk() and _member_name(member.linkname) in contents:
                contents[name] = contents[_member_name(member.linkname)]
            elif member.isfile() and not member.issparse() and member.size >= 0:
                data = memoryview(raw)[member.offset_data : member.offset_data + member.size]
                contents[name] = File(data, bool(member.mode & stat.S_IXUSR))
            else:
                raise InputError(f"its member {name!r} is not a plain file, folder or link")
        # tarfile takes a damaged or missing header for the end of the archive.
        if raw[archive.offset : archive.offset + 512] != bytes(512):
            raise InputError("the archive is truncated or damaged; build or download it again")
    contents.pop(".", None)
    return contents


def read_archive(raw: bytes) -> Contents:
    contents: Contents = {}
    try:
        for archive in archives_in(raw) if raw.startswith(b"#!") else [raw]:
            contents |= _read_tar(_decompress(archive))
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise InputError(f"the archive is damaged ({error}); build or download it again") from None
    return contents


def read_entry(root: Path, name: str) -> File | Link | None:
    path = root / name
    if path.is_symlink():
        return Link(os.readlink(path))
    return None if path.is_dir() else _read_file(path)


def _read_file(path: Path) -> File:
    if not path.is_file():
        raise InputError(f"{path} is not a plain file, folder or link")
    return File(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


def read_directory(root: Path) -> Contents:
    contents: Contents = {}
    for name in walk(str(root)):
        entry = contents[name] = read_entry(root, name)
        # A build tree links to files elsewhere, which an installed copy must not depend on.
        outside = isinstance(entry, Link) and leaves_root(name, entry.target)
        if outside and (root / name).is_file() and not name.endswith("/liboptiling.so"):
            contents[name] = _read_file(root / name)
    return contents
