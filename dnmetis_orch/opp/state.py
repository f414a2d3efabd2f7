"""The packages as a scenario declares them, and as they are installed. Only reads."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH, Environment
from dnmetis_orch.cann.toolkit import Toolkit
from dnmetis_orch.opp.checks import permission_problems
from dnmetis_orch.opp.config_ini import is_unambiguous, listed_vendors
from dnmetis_orch.opp.observe import FoundTree, observe_file, observe_tree
from dnmetis_orch.opp.plan import (
    OP_API,
    DeclaredVendor,
    InstalledVendor,
    Step,
    Withdraw,
    WriteConfig,
    file_change,
    has_op_api,
    plan_tree,
)
from dnmetis_orch.opp.records import InstallRecords, Owner
from dnmetis_orch.opp.resolve import Provider, read_provider, resolve_operators
from dnmetis_orch.opp.tree import scan
from dnmetis_orch.results import Change, Operator


@dataclass(frozen=True)
class DeclaredState:
    owner: Owner
    vendors: list[DeclaredVendor]  # highest priority first
    trees: dict[Path, bool]  # every tree to look at, and whether it is a toolkit's
    toolkit: Toolkit | None  # None only when removing
    script: Path  # the set_env.bash for the whole set; removed where there is no toolkit
    socs: Sequence[str] = ()


@dataclass(frozen=True)
class InstalledState:
    """The steps still to take, and how things stand once they are taken."""

    declared: DeclaredState
    vendors: list[InstalledVendor]
    steps: list[Step]
    untidy: list[Path]
    providers: list[Provider] = field(default_factory=list)  # in CANN's order, other people's too
    environment: Environment = field(default_factory=Environment)
    script: bytes | None = None
    script_change: Change | None = None
    notes: list[str] = field(default_factory=list)
    locks: list[int] = field(default_factory=list)  # the descriptors that keep it so

    @property
    def changes(self) -> list[Change]:
        return [*(step.change for step in self.steps), *filter(None, [self.script_change])]

    @property
    def digests(self) -> list[tuple[str, str]]:
        return [(provider.vendor, provider.digest) for provider in self.providers]

    @cached_property
    def operators(self) -> list[Operator]:
        assert self.declared.toolkit is not None
        return resolve_operators(self.providers, self.declared.toolkit, self.declared.socs)

    @property
    def is_intact(self) -> bool:
        """Huawei's installers, and people, take no notice of our locks."""
        try:
            now = read_state(self.declared)
        except (InputError, OSError):
            return False
        return not now.steps and now.digests == self.digests


def _as_cann_sees_it(state: InstalledState, toolkit: Toolkit, found: FoundTree) -> InstalledState:
    """Adds the providers and the environment. `found` is the toolkit's own tree."""
    steps = [step for step in state.steps if step.tree == found.path]
    config = found.config.contents if found.config else None
    config = next((step.contents for step in steps if isinstance(step, WriteConfig)), config)
    ours = {vendor.declared.root: vendor for vendor in state.vendors}
    providers = [
        read_provider(vendor.summary.vendor, root, vendor.files, vendor.declared.package, toolkit)
        for root, vendor in ours.items()
    ]
    returning = {
        step.vendor: InstallRecords(step.tree).slots / step.restore
        for step in steps
        if isinstance(step, Withdraw) and step.restore
    }
    for name in listed_vendors(config):
        root = returning.get(name, found.path / name)
        tree = scan(root) if name in returning else found.vendors.get(name)
        if tree and root not in ours and name not in found.unreadable:
            providers.append(read_provider(name, root, tree.files, None, toolkit))

    notes = [provider.note for provider in providers if provider.note]
    if not is_unambiguous(config):
        path = found.path / "config.ini"
        notes.append(f"{path} is not one bare line, so parts of CANN read it differently")
    notes += [f"{found.path / name} is unreadable, so CANN ignores it" for name in found.unreadable]
    private = [root for root, vendor in ours.items() if vendor.summary.scope == "private"]
    libraries = [root / OP_API for root, vendor in ours.items() if has_op_api(vendor.files)]
    environment = toolkit.environment.with_exactly(CUSTOM_OPP_PATH, private)
    environment = environment.with_first("LD_LIBRARY_PATH", libraries)
    script = os.fsencode(environment.script())
    return replace(state, providers=providers, environment=environment, script=script, notes=notes)


def read_state(declared: DeclaredState) -> InstalledState:
    found, vendors, steps = {}, [], []
    problems: list[str] = []
    for path, in_toolkit in declared.trees.items():
        here = [vendor for vendor in declared.vendors if vendor.tree == path]
        names = [vendor.package.vendor for vendor in here]
        found[path] = observe_tree(path, names, declared.owner, in_toolkit=in_toolkit)
        installed, to_take = plan_tree(here, found[path], str(declared.owner))
        vendors += installed
        steps += to_take
        problems += permission_problems(found[path], to_take)
    if problems:
        raise InputError("\n".join(problems))
    ranks = {vendor.root: rank for rank, vendor in enumerate(declared.vendors)}
    vendors.sort(key=lambda vendor: ranks[vendor.declared.root])
    state = InstalledState(declared, vendors, steps, [p for p in found if found[p].untidy])
    if declared.toolkit:
        state = _as_cann_sees_it(state, declared.toolkit, found[declared.toolkit.vendors])
    change = file_change(declared.script, observe_file(declared.script), state.script)
    return replace(state, script_change=change)
