"""Reading text files as editors and spreadsheets save them."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

from dnmetis_orch.base.errors import InputError, explain_os_error

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GUESSES = {
    "gb18030": "GBK",
    "cp1252": "Windows-1252",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
}


def _candidates(raw: bytes) -> list[str]:
    for bom, encoding in _BOMS:
        if raw.startswith(bom):
            return [encoding]
    if b"\0" in raw:
        return ["utf-16-le" if raw[1::2].count(0) > raw[::2].count(0) else "utf-16-be"]
    return ["utf-8", "gb18030", "cp1252"]


def readings(path: Path, most_bytes: int = 1 << 30) -> Iterator[tuple[str, list[str]]]:
    """Each way to read the file, likeliest first: its text with LF line ends, and any note."""
    try:
        with path.open("rb") as file:
            raw = file.read(min(most_bytes, os.fstat(file.fileno()).st_size or most_bytes) + 1)
    except OSError as error:
        raise InputError(explain_os_error(error)) from None
    if len(raw) > most_bytes:
        raise InputError(f"{path}: larger than the limit of {most_bytes >> 20} MiB")
    seen = set()
    for encoding in _candidates(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text and text not in seen:
            seen.add(text)
            guess = (
                [f"{path}: read as {_GUESSES[encoding]}, not UTF-8"] if encoding in _GUESSES else []
            )
            yield text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a"), guess
    if not seen:
        raise InputError(f"{path}: not a text file in a known encoding; save it as UTF-8")


def read_text(path: Path, notes: list[str], most_bytes: int = 1 << 30) -> str:
    """A guessed encoding is mentioned in `notes`."""
    text, guess = next(readings(path, most_bytes))
    notes += guess
    return text
