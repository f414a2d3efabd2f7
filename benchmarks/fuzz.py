"""Do damaged runfiles, .om files and dumps give only clear errors, quickly and in little memory?

Usage: fuzz.py [FILES OF EACH KIND]
"""

import resource
import sys

from common import ROOT, show, workspace
from support.fuzzing import fuzz

with workspace() as folder:
    for kind in ("om", "dump", "runfile"):
        (folder / kind).mkdir()
        count = int(sys.argv[1]) if sys.argv[1:] else 10_000
        outcomes, longest = fuzz(kind, folder / kind, ROOT.parent / "shared", count, seed=1)
        show(f"{kind}: the slowest, s", longest, str(dict(outcomes)), most=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    show("peak MB", peak, "of the whole script", most=300)
