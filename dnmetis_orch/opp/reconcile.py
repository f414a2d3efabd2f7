"""Observe, plan and install under the trees' locks, until nothing is left to do."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.base.files import make_directory, write_atomically
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.progress import log
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH, Environment
from dnmetis_orch.cann.toolkit import Toolkit
from dnmetis_orch.opp.books import Books, Owner
from dnmetis_orch.opp.checks import permission_problems
from dnmetis_orch.opp.config_ini import is_unambiguous, listed_vendors
from dnmetis_orch.opp.observe import FoundTree, observe_file, observe_tree
from dnmetis_orch.opp.plan import (
    OP_API,
    Placed,
    Step,
    Wanted,
    Withdraw,
    WriteConfig,
    file_change,
    has_op_api,
    plan_tree,
)
from dnmetis_orch.opp.resolve import Provider, read_provider
from dnmetis_orch.opp.tree import scan
from dnmetis_orch.results import Change

_MOST_ATTEMPTS = 6


@dataclass(frozen=True)
class Desired:
    owner: Owner
    wanted: list[Wanted]  # highest priority first
    trees: dict[Path, bool]  # every tree to look at, and whether it is a toolkit's
    toolkit: Toolkit | None  # None only when removing
    script: Path  # the set_env.bash for the whole set; removed where there is no toolkit


@dataclass
class Survey:
    """The steps still to take, and how things stand once they are taken."""

    placed: list[Placed] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    untidy: list[Path] = field(default_factory=list)
    providers: list[Provider] = field(default_factory=list)  # in CANN's order
    environment: Environment = field(default_factory=Environment)
    script: bytes | None = None
    script_change: Change | None = None
    notes: list[str] = field(default_factory=list)
    locks: list[int] = field(default_factory=list)  # the descriptors that keep it so

    @property
    def changes(self) -> list[Change]:
        return [step.change for step in self.steps] + (
            [self.script_change] if self.script_change else []
        )

    @property
    def vendors(self) -> list[tuple[str, str]]:
        return [(provider.vendor, provider.digest) for provider in self.providers]


def _foreign_providers(found: FoundTree, result: Survey, toolkit: Toolkit) -> list[Provider]:
    steps = [step for step in result.steps if step.tree == found.path]
    config = found.config.contents if found.config else None
    config = next((step.contents for step in steps if isinstance(step, WriteConfig)), config)
    if not is_unambiguous(config):
        result.notes.append(
            f"{found.path / 'config.ini'} is not one bare line, so parts of CANN read it "
            "differently"
        )
    result.notes += [
        f"{found.path / name} is unreadable, so CANN ignores it" for name in found.unreadable
    ]
    ours = {placed.wanted.root for placed in result.placed}
    returning = {
        s.vendor: Books(s.tree).slots / s.restore
        for s in steps
        if isinstance(s, Withdraw) and s.restore
    }
    providers = []
    for vendor in listed_vendors(config):
        root = returning.get(vendor, found.path / vendor)
        tree = scan(root) if vendor in returning else found.vendors.get(vendor)
        if tree and root not in ours and vendor not in found.unreadable:
            providers.append(read_provider(vendor, root, tree.files, None, toolkit, result.notes))
    return providers


def _add_consequences(result: Survey, toolkit: Toolkit, in_toolkit: FoundTree) -> None:
    for placed in result.placed:
        root, package = placed.wanted.root, placed.wanted.package
        result.providers.append(
            read_provider(package.vendor, root, placed.files, package, toolkit, result.notes)
        )
    result.providers += _foreign_providers(in_toolkit, result, toolkit)
    private = [p.wanted.root for p in result.placed if p.wanted.spec.scope == "private"]
    libraries = [p.wanted.root / OP_API for p in result.placed if has_op_api(p.files)]
    result.environment = toolkit.environment.with_exactly(CUSTOM_OPP_PATH, private).with_first(
        "LD_LIBRARY_PATH", libraries
    )
    result.script = os.fsencode(result.environment.script())


def survey(desired: Desired) -> Survey:
    """Only reads."""
    result, found = Survey(), {}
    problems: list[str] = []
    for path, in_toolkit in desired.trees.items():
        wanted = [item for item in desired.wanted if item.tree == path]
        declared = [item.package.vendor for item in wanted]
        found[path] = observe_tree(path, declared, desired.owner, in_toolkit=in_toolkit)
        placed, steps = plan_tree(wanted, found[path], str(desired.owner))
        result.placed += placed
        result.steps += steps
        result.untidy += [path] * found[path].untidy
        problems += permission_problems(found[path], steps)
    if problems:
        raise InputError("\n".join(problems))
    ranks = {item.root: rank for rank, item in enumerate(desired.wanted)}
    result.placed.sort(key=lambda placed: ranks[placed.wanted.root])
    if desired.toolkit:
        _add_consequences(result, desired.toolkit, found[desired.toolkit.vendors])
    result.script_change = file_change(desired.script, observe_file(desired.script), result.script)
    return result


def _lock_all(locks: dict[Path, Lock], exclusive: set[Path], timeout: float) -> None:
    # Always from scratch and in one order, so two runs cannot each wait for the other.
    for lock in locks.values():
        lock.release()
    for tree, lock in sorted(locks.items()):
        if tree in exclusive:
            from dnmetis_orch.opp.install import open_books

            open_books(Books(tree))
        if tree in exclusive or os.access(lock.path, os.R_OK):
            lock.acquire(timeout, shared=tree not in exclusive)


def _perform(desired: Desired, trees: set[Path]) -> list[Change]:
    from dnmetis_orch.opp.install import perform, tidy

    try:
        for tree in trees:
            tidy(Books(tree))
        # Planned again: the earlier plan was made before these locks were ours.
        steps = [step for step in survey(desired).steps if step.tree in trees]
        for step in steps:
            log.info("%s %s", step.change.action, step.change.path)
            perform(step)
        return [step.change for step in steps]
    finally:
        for tree in trees:
            with suppress(OSError):  # the next run tidies too, and the first failure says more
                tidy(Books(tree))


def reconcile(desired: Desired, held: ExitStack, timeout: float) -> tuple[Survey, list[Change]]:
    """Returns how things stand and what was done. They stay so until `held` is closed."""
    purpose = f"scenario {desired.owner}"
    locks = {tree: held.enter_context(Lock(Books(tree).lock, purpose)) for tree in desired.trees}
    changes: list[Change] = []
    _lock_all(locks, set(), timeout)
    for attempt in range(_MOST_ATTEMPTS):
        found = survey(desired)
        to_change = {step.tree for step in found.steps}
        if attempt == 0:  # once only: what another user left may not be ours to remove
            to_change |= {tree for tree in found.untidy if os.access(Books(tree).slots, os.W_OK)}
        unlocked = [p for p in found.placed if locks[p.wanted.tree].descriptor < 0]
        if not to_change and not unlocked:
            break
        _lock_all(locks, to_change | {p.wanted.tree for p in unlocked}, timeout)
        changes += _perform(desired, to_change)
        # Linux turns an exclusive lock into a shared one without letting a writer in between.
        if not all(
            lock.try_acquire(shared=True) for lock in locks.values() if lock.descriptor >= 0
        ):
            _lock_all(locks, set(), timeout)
    else:
        raise RunError(f"{found.changes[0].path} keeps changing; is something else writing to it?")

    if found.script_change and found.script:
        make_directory(desired.script.parent)
        write_atomically(desired.script, found.script)
    elif found.script_change:
        desired.script.unlink()
    found.locks = [lock.descriptor for lock in locks.values() if lock.descriptor >= 0]
    return found, changes + found.changes
