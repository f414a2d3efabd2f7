"""A scenario's packages, as the states that the installer is to bring about."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from dnmetis_orch.base.errors import RunError, outcome_of, raise_together, some
from dnmetis_orch.base.host import usable_cores
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH
from dnmetis_orch.cann.toolkit import Toolkit, find_toolkit
from dnmetis_orch.cases.setup import Setup
from dnmetis_orch.packages.checks import soc_shortfall
from dnmetis_orch.packages.entry import Opp, by_priority
from dnmetis_orch.packages.package import Package, read_package
from dnmetis_orch.packages.places import trees_for, vendors_folder
from dnmetis_orch.packages.plan import DeclaredVendor
from dnmetis_orch.packages.records import InstallRecords, Owner
from dnmetis_orch.packages.selection import located, require_one_tree, selected
from dnmetis_orch.packages.state import DeclaredState, InstalledState
from dnmetis_orch.run.state import baseline_owner_of, known_trees, owner_of
from dnmetis_orch.tensors.nodes import BUILT_IN

_MOST_HELD_BYTES = 1 << 30  # in temporary files
_MOST_FAULTS_SHOWN = 5


def read_packages(scenario: Setup) -> dict[Path, list[Package]]:
    """Its own and its live baseline's, by where they were found."""
    held_bytes = 0

    def read(path: Path) -> list[Package]:
        nonlocal held_bytes
        packages = read_package(path)
        held_bytes += sum(package.size for package in packages if package.unpacked)
        if held_bytes > _MOST_HELD_BYTES:
            packages[0].release_contents()
        return packages

    found = [outcome_of(located, opp) for opp in [*scenario.opps, *(scenario.live_baseline or ())]]
    paths = dict.fromkeys(opp.package for opp in found if isinstance(opp, Opp))
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        # Each with this thread's context, which says whether caches may be written.
        futures = {path: pool.submit(copy_context().run, read, path) for path in paths}
    raise_together([*found, *(outcome_of(future.result) for future in futures.values())])
    return {path: future.result() for path, future in futures.items()}


def _declared_vendor(
    opp: Opp, package: Package, default_root: Path, toolkit: Toolkit
) -> DeclaredVendor:
    if opp.scope == "toolkit":
        return DeclaredVendor(opp, package, toolkit.vendors)
    root = (opp.install_path or default_root).resolve()
    tree = vendors_folder(root, is_chosen=bool(opp.install_path))
    if tree != root and (package.source / package.folder).resolve() == tree / package.vendor:
        opp = opp.model_copy(update={"if_exists": "keep"})  # it is in place already
    return DeclaredVendor(opp, package, tree, None if tree == root else root)


def declared_states(
    scenario: Setup,
    packages: dict[Path, list[Package]],
    state: Path,
    toolkit: Toolkit,
    socs: Sequence[str],
) -> list[DeclaredState]:
    """The scenario's own, then the live baseline's if it has or had one."""

    def declare(owner: Owner, opps: list[Opp], folder: Path, earlier: list[Path]) -> DeclaredState:
        vendors = [
            _declared_vendor(opp, package, folder / "opp", toolkit)
            for opp in map(located, by_priority(opps))
            for package in require_one_tree(opp, selected(opp, packages[opp.package], socs))
        ]
        used = (tree for vendor in vendors for tree in (vendor.tree, vendor.link_in) if tree)
        trees = trees_for((folder / "opp").resolve()) | dict.fromkeys([*earlier, *used], False)
        trees[toolkit.vendors] = True
        return DeclaredState(owner, vendors, trees, toolkit, folder / "set_env.bash", socs)

    # A toolkit other than today's is left as it is, since a rehearsal must not empty the real one.
    private = [t for t, in_toolkit in known_trees(state, scenario.base).items() if not in_toolkit]
    states = [declare(owner_of(scenario), scenario.opps, state, private)]
    if (live := scenario.live_baseline) is not None or (state / "baseline").exists():
        states.append(declare(baseline_owner_of(scenario), live or [], state / "baseline", []))
    return states


def has_installed(scenario: Setup, state: Path) -> bool:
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
        name = f"{package.source}: {package.vendor}"
        if not package.op_types and not any(n.startswith("op_graph/") for n in package.files):
            notes.append(f"{package.source} lists no operator in any ops-info file")
        notes += [f"{name}: {fault}" for fault in package.faults[:_MOST_FAULTS_SHOWN]]
        if more := package.faults[_MOST_FAULTS_SHOWN:]:
            notes.append(f"{name} has {len(more)} more faults, which dnmetis inspect lists")
        if shortfall := soc_shortfall(package, installed.declared.socs):
            notes.append(f"{name} {shortfall}")
        link_in = vendor.declared.link_in
        if vendor.declared.spec.install_path and link_in and not root.is_relative_to(link_in):
            notes.append(f"CANN would misread a path in {link_in}, so its link leads to {root}")
        if not vendor.summary.matches_package:
            notes.append(f"if_exists: keep leaves {root} with other contents than its package")
    shadowing = {o.op_type: o.vendor for o in installed.operators if BUILT_IN in o.shadows}
    for name in dict.fromkeys(shadowing.values()):
        op_types = some((op_type for op_type, first in shadowing.items() if first == name), 20)
        notes.append(f"{name} shadows the built-in {op_types}")
    return notes
