"""How much this host has to work with."""

import os
from functools import cache


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def host_memory() -> int:
    """In bytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
