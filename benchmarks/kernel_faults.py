"""Do an operator entry's defaults catch seeded faults, and pass the right kernels?

Usage: kernel_faults.py [SEEDS FOR EACH FAULT] [SEEDS FOR EACH RIGHT KERNEL]
"""

import os
import sys
import time
from collections import Counter

from common import show, workspace
from support import kernels
from support.project import Project

_HANG_SECONDS = 1  # in place of the default minute; nothing else departs from the defaults


def main(faulty_seeds: int = 20, right_seeds: int = 100) -> None:
    os.environ |= kernels.ENVIRONMENT
    with workspace() as folder:
        package, project = kernels.make_kernels(folder), Project(folder / "project")

        def kinds_found(names: list[str], seed: int) -> dict[str, set[str]]:
            """With each case's status."""
            entries = [kernels.entry(package, name, seed=seed) for name in names]
            for entry in entries:
                if entry["name"] == "waits_for_a_core":
                    entry["timeout"] = _HANG_SECONDS
            project.write(opps=[{"package": package}], operators=entries, devices=[0, 1])
            found: dict[str, set[str]] = {name: set() for name in names}
            for case in project.apply().cases:
                found[case.model] |= {case.status, *(finding.kind for finding in case.findings)}
            return found

        started, missed, alarms = time.monotonic(), Counter[str](), Counter[str]()
        for seed in range(faulty_seeds):
            found = kinds_found(list(kernels.FAULTS), seed)
            missed.update(n for n, (_, kind) in kernels.FAULTS.items() if kind not in found[n])
        each = (time.monotonic() - started) / max(faulty_seeds, 1)
        detail = f"{len(kernels.FAULTS)} faults on {faulty_seeds} seeds, {each:.0f} s a seed"
        show(
            "faults missed, or given another kind",
            missed.total(),
            f"{detail} {dict(missed)}",
            most=0,
        )
        for seed in range(right_seeds):
            found = kinds_found(kernels.OPERATORS, seed)
            alarms.update(name for name, kinds in found.items() if kinds != {"passed"})
        detail = f"3 kernels on {right_seeds} seeds {dict(alarms)}"
        show("right kernels that did not pass", alarms.total(), detail, most=0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
