"""The payload of a makeself runfile, found without running it."""

import hashlib
import re
import zlib
from collections.abc import Callable

from dnmetis_orch.base.errors import InputError

_HEADER_LIMIT = 1 << 20
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def posix_cksum(data: bytes) -> int:
    # cksum's CRC is zlib's with the bits in the other order, over the data and then its length.
    length = len(data).to_bytes((len(data).bit_length() + 7) // 8, "little")
    crc = zlib.crc32((data + length).translate(_REVERSED_BITS), 0xFFFFFFFF)
    return int(f"{crc:032b}"[::-1], 2)


_CHECKSUMS: dict[str, Callable[[bytes], str]] = {
    "SHA": lambda data: hashlib.sha256(data).hexdigest(),
    "MD5": lambda data: hashlib.md5(data, usedforsecurity=False).hexdigest(),
    "CRCsum": lambda data: str(posix_cksum(data)),
}


def _words(header: bytes, name: str) -> list[str]:
    found = re.search(rb'^%b="([^"\n]*)"' % name.encode(), header, re.MULTILINE)
    return found[1].decode(errors="replace").lower().split() if found else []


def _header(raw: bytes) -> bytes:
    start = raw[:_HEADER_LIMIT]
    if start.partition(b"\n")[0].endswith(b"\r"):
        raise InputError("its line ends were changed to CRLF; copy it again in binary mode")
    stated = re.search(rb'^skip="(\d{1,6})"$', start, re.MULTILINE) or re.search(
        rb'head -n "?(\d{1,6})', start
    )
    if stated is None:
        raise InputError("a shell script, but not a makeself runfile")
    *lines, rest = start.split(b"\n", int(stated[1]))
    if len(lines) != int(stated[1]):
        raise InputError("the runfile ends inside its header; download it again")
    return start[: len(start) - len(rest)]


def archives_in(raw: bytes) -> list[bytes]:
    """The compressed archives, with every checksum that the header records verified."""
    header = _header(raw)
    words = _words(header, "filesizes")
    if not words or not all(re.fullmatch("[0-9]{1,15}", word) for word in words):
        raise InputError("the runfile's header has no valid filesizes")
    sizes = [int(word) for word in words]
    if len(header) + sum(sizes) != len(raw):
        raise InputError(
            f"has {len(raw)} bytes, but its header says {len(header) + sum(sizes)}; "
            "it is truncated or altered, so download it again"
        )
    archives, offset = [], len(header)
    for size in sizes:
        archives.append(raw[offset : offset + size])
        offset += size
    for name, checksum in _CHECKSUMS.items():
        # After makeself --append, a list can be shorter than the archives.
        for archive, recorded in zip(archives, _words(header, name), strict=False):
            if recorded.strip("0") and checksum(archive) != recorded:
                raise InputError(f"its {name} checksum does not match; download it again")
    return archives
