"""`vendors/config.ini`, which only looks like an INI file."""

import re

from dnmetis_orch.base.templates import render


def listed_vendors(raw: bytes | None) -> list[str]:
    """What the file's author meant, however CANN's several readers would disagree about it."""
    utf16 = (raw or b"").startswith((b"\xff\xfe", b"\xfe\xff"))
    text = (raw or b"").decode(
        "utf-16" if utf16 else "utf-8-sig", "replace" if utf16 else "surrogateescape"
    )
    lines = (re.match(r"\s*load_priority\s*=([^#;]*)", line) for line in text.splitlines())
    names = (name for line in lines if line for name in re.findall(r"[^,\s]+", line[1]))
    return list(dict.fromkeys(names))


def config_for(vendors: list[str]) -> bytes | None:
    """None means no file: an empty list crashes one reader, and no installer can extend it."""
    return (
        render("config.ini", vendors=vendors).encode(errors="surrogateescape") if vendors else None
    )


def is_unambiguous(raw: bytes | None) -> bool:
    return raw is None or raw.removesuffix(b"\n") + b"\n" == config_for(listed_vendors(raw))
