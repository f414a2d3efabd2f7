"""Progress goes to the `dnmetis` logger; the command line decides how it looks."""

import logging

log = logging.getLogger("dnmetis")


def advance(label: str, done: int, total: int) -> None:
    log.debug("%s: %d/%d", label, done, total, extra={"progress": (label, done, total)})
