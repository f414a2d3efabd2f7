"""How much sound a `.wav` says it has. libsndfile reads one that is cut short as whole."""

import re
from typing import BinaryIO, Literal

_UNKNOWN_SIZE = 0x7FFF0000  # and above: what a writer to a pipe puts in the header
_SPHERE_HEADER = 1024


def _in_riff(file: BinaryIO, order: Literal["little", "big"]) -> tuple[int, int] | None:
    wide_size = None  # RF64 has it in a chunk of its own
    file.seek(12)
    while len(head := file.read(8)) == 8:
        start, size = file.tell(), int.from_bytes(head[4:], order)
        if head[:4] == b"ds64":
            wide_size = int.from_bytes(file.read(16)[8:], order)
        elif head[:4] == b"data":
            stated = size if size < _UNKNOWN_SIZE else wide_size
            return (start, stated) if stated else None
        file.seek(start + size + size % 2)
    return None


def _in_sphere(file: BinaryIO) -> tuple[int, int] | None:
    """NIST's format, which TIMIT's `.WAV` files have."""
    header = file.read(_SPHERE_HEADER)
    fields = dict(re.findall(rb"^(\w+) -\w+ (\d+)\s", header, re.MULTILINE))
    if b"sample_count" not in fields:
        return None
    frame = int(fields.get(b"channel_count", 1)) * int(fields.get(b"sample_n_bytes", 1))
    return _SPHERE_HEADER, int(fields[b"sample_count"]) * frame


def stated_sound(file: BinaryIO) -> tuple[int, int] | None:
    """Where it starts, and its bytes. None where the header does not say."""
    file.seek(0)
    magic = file.read(4)
    if magic in (b"RIFF", b"RF64", b"RIFX"):
        return _in_riff(file, "big" if magic == b"RIFX" else "little")
    return _in_sphere(file) if magic == b"NIST" else None
