"""A scenario's packages, as the states that the installer is to bring about."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from dnmetis_orch.base.digests import usable_cores
from dnmetis_orch.base.errors import RunError, outcome_of, raise_together
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH
from dnmetis_orch.cann.toolkit import Toolkit, find_toolkit
from dnmetis_orch.opp.package import MOST_HELD_BYTES, Package, find_package, read_package
from dnmetis_orch.opp.plan import DeclaredVendor
from dnmetis_orch.opp.records import InstallRecords, Owner
from dnmetis_orch.opp.resolve import BUILT_IN
from dnmetis_orch.opp.state import DeclaredState, InstalledState
from dnmetis_orch.provision.state import baseline_owner_of, known_trees, owner_of
from dnmetis_orch.scenario.root import Opp, Scenario, by_priority


def read_packages(scenario: Scenario) -> dict[Path, Package]:
    """Its own and its live baseline's, by the paths that it gives."""
    held_bytes = 0

    def read(path: Path) -> Package:
        nonlocal held_bytes
        package = read_package(find_package(path))
        held_bytes += package.size if package.held else 0
        if held_bytes > MOST_HELD_BYTES:
            package.release_contents()
        return package

    paths = dict.fromkeys(opp.package for opp in [*scenario.opps, *(scenario.live_baseline or ())])
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        # Each with this thread's context, which says whether caches may be written.
        futures = {path: pool.submit(copy_context().run, read, path) for path in paths}
    raise_together(outcome_of(future.result) for future in futures.values())
    return {path: future.result() for path, future in futures.items()}


def declared_states(
    scenario: Scenario,
    packages: dict[Path, Package],
    state: Path,
    toolkit: Toolkit,
    socs: Sequence[str],
) -> list[DeclaredState]:
    """The scenario's own, then the live baseline's if it has or had one."""

    def declare(owner: Owner, opps: list[Opp], folder: Path, earlier: list[Path]) -> DeclaredState:
        def tree_of(opp: Opp) -> Path:
            private = (opp.install_path or folder / "opp").resolve()
            return toolkit.vendors if opp.scope == "toolkit" else private

        vendors = [DeclaredVendor(o, packages[o.package], tree_of(o)) for o in by_priority(opps)]
        trees = dict.fromkeys([folder / "opp", *earlier, *(v.tree for v in vendors)], False)
        trees[toolkit.vendors] = True
        return DeclaredState(owner, vendors, trees, toolkit, folder / "set_env.bash", socs)

    # A toolkit other than today's is left as it is, since a rehearsal must not empty the real one.
    private = [t for t, in_toolkit in known_trees(state, scenario.base).items() if not in_toolkit]
    states = [declare(owner_of(scenario), scenario.opps, state, private)]
    if (live := scenario.live_baseline) is not None or (state / "baseline").exists():
        states.append(declare(baseline_owner_of(scenario), live or [], state / "baseline", []))
    return states


def has_installed(scenario: Scenario, state: Path) -> bool:
    """Whether an earlier run may have left packages, which this one must then remove."""
    if known_trees(state, scenario.base) or (state / "opp").exists():
        return True
    try:
        records, owner = InstallRecords(find_toolkit("auto").vendors), owner_of(scenario)
    except RunError:
        return False
    return any(records.record(v).as_seen_by(owner).claim_of(str(owner)) for v in records.vendors())


def warnings_on(installed: InstalledState) -> list[str]:
    notes = list(installed.notes)
    ours = installed.environment.values.get(CUSTOM_OPP_PATH)
    if (inherited := os.environ.get(CUSTOM_OPP_PATH)) and inherited != ours:
        notes.append(
            f"dropped the inherited {CUSTOM_OPP_PATH}={inherited}; list its packages in opps"
        )
    for vendor in installed.vendors:
        package, root = vendor.declared.package, vendor.declared.root
        if not package.op_types:
            notes.append(f"{package.source} lists no operator in any ops-info file")
        if not vendor.summary.matches_package:
            notes.append(f"if_exists: keep leaves {root} with other contents than its package")
    shadowing = {o.op_type: o.vendor for o in installed.operators if BUILT_IN in o.shadows}
    for name in dict.fromkeys(shadowing.values()):
        op_types = ", ".join(op_type for op_type, first in shadowing.items() if first == name)
        notes.append(f"{name} shadows the built-in {op_types}")
    return notes
