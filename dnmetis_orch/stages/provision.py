"""Making a `Site`: choosing the toolkit, asking the devices, and reconciling the packages."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from pathlib import Path

from dnmetis_orch.base.digests import usable_cores
from dnmetis_orch.base.errors import RunError, collecting, raise_together
from dnmetis_orch.cann.devices import probe
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH, Environment
from dnmetis_orch.cann.toolkit import Toolkit, check_version, find_toolkit
from dnmetis_orch.emulator.toolkit import default_soc, install_emulated, preview_emulated
from dnmetis_orch.opp.books import Books, Owner
from dnmetis_orch.opp.checks import host_problems, package_problems
from dnmetis_orch.opp.package import MOST_HELD_BYTES, Package, find_package, read_package
from dnmetis_orch.opp.plan import Wanted
from dnmetis_orch.opp.reconcile import Desired, reconcile, survey
from dnmetis_orch.opp.resolve import BUILT_IN, resolve_operators
from dnmetis_orch.scenario.cases import Case, cases_of
from dnmetis_orch.scenario.root import Opp, Scenario, by_priority
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.site import Packages, Site
from dnmetis_orch.stages.state import (
    baseline_owner_of,
    known_trees,
    open_state,
    owner_of,
    save_trees,
)

ReadPackages = list[tuple[Opp, Package]]


def _read_packages(*lists: list[Opp]) -> list[ReadPackages]:
    problems: list[str] = []
    held_bytes = 0

    def read(opp: Opp) -> Package | None:
        nonlocal held_bytes
        with collecting(problems):
            package = read_package(find_package(opp.package))
            held_bytes += package.size if package.held else 0
            if held_bytes > MOST_HELD_BYTES:
                package.held = None  # unpacked again if it is to be installed
            return package
        return None

    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        # Each with this thread's context, which says whether caches may be written.
        futures = [
            [(opp, pool.submit(copy_context().run, read, opp)) for opp in by_priority(opps)]
            for opps in lists
        ]
    raise_together(sorted(problems))
    return [
        [(opp, package) for opp, future in each if (package := future.result())] for each in futures
    ]


def _choose_toolkit(
    scenario: Scenario, settings: Settings, held: ExitStack, *, write: bool
) -> Toolkit:
    choice, home = scenario.toolkit, settings.state(scenario) / "toolkit"
    if settings.emulate or choice.path == "emulated":
        socs = choice.soc or [default_soc()]
        if write:
            open_state(home.parent)
            toolkit = install_emulated(home, socs)
        else:
            toolkit = preview_emulated(
                home, socs, Path(held.enter_context(tempfile.TemporaryDirectory()))
            )
    else:
        toolkit = find_toolkit(choice.path)
    if choice.version and not settings.emulate:
        check_version(toolkit, choice.version)
    return toolkit


def _find_devices(
    site: Site, toolkit: Toolkit, scenario: Scenario, *, runs: bool, converts: bool
) -> None:
    site.socs = scenario.toolkit.soc
    if toolkit.emulated and not site.socs:
        site.socs = [toolkit.environment.values.get("DNMETIS_EMULATOR_SOC") or default_soc()]
    if runs or not site.socs:
        site.devices = probe(toolkit)
    site.socs = site.socs or list(filter(None, [site.devices.soc]))
    if runs and site.devices.problem:
        raise RunError(
            f"cannot use the NPU: {site.devices.problem}\n"
            "Run dnmetis doctor. Without an NPU, use --emulate or --convert-only."
        )
    if runs and (absent := [device for device in scenario.devices if device >= site.devices.count]):
        raise RunError(
            f"devices lists {absent[0]}, but the visible devices are 0 to {site.devices.count - 1}"
        )
    if converts and not site.socs:
        raise RunError(
            "atc needs the SoC, and no device tells it "
            f"({site.devices.problem or 'no name'}); set toolkit.soc"
        )


def _desire(
    owner: Owner, packages: ReadPackages, folder: Path, earlier: list[Path], toolkit: Toolkit
) -> Desired:
    wanted = [
        Wanted(
            opp,
            package,
            toolkit.vendors
            if opp.scope == "toolkit"
            else (opp.install_path or folder / "opp").resolve(),
        )
        for opp, package in packages
    ]
    trees = dict.fromkeys([folder / "opp", *earlier, *(item.tree for item in wanted)], False)
    return Desired(owner, wanted, trees | {toolkit.vendors: True}, toolkit, folder / "set_env.bash")


def _check(site: Site, desired: Desired, toolkit: Toolkit, settings: Settings) -> list[str]:
    wrong_host = [problem for item in desired.wanted for problem in host_problems(item.package)]
    if settings.emulate:
        site.notes += wrong_host
    return [
        *([] if settings.emulate else wrong_host),
        *package_problems(desired.wanted, toolkit, site.socs),
    ]


def _warnings(packages: Packages) -> list[str]:
    notes = list(packages.survey.notes)
    ours = packages.survey.environment.values.get(CUSTOM_OPP_PATH)
    if (inherited := os.environ.get(CUSTOM_OPP_PATH)) and inherited != ours:
        notes.append(
            f"dropped the inherited {CUSTOM_OPP_PATH}={inherited}; list its packages in opps"
        )
    for placed in packages.survey.placed:
        if not placed.wanted.package.op_types:
            notes.append(f"{placed.wanted.package.source} lists no operator in any ops-info file")
        if not placed.installed.matches_package:
            notes.append(
                f"if_exists: keep leaves {placed.wanted.root} with other contents than its package"
            )
    shadowing = {o.op_type: o.vendor for o in packages.operators if BUILT_IN in o.shadows}
    for vendor in dict.fromkeys(shadowing.values()):
        op_types = ", ".join(op_type for op_type, first in shadowing.items() if first == vendor)
        notes.append(f"{vendor} shadows the built-in {op_types}")
    return notes


def _has_packages_in_toolkit(scenario: Scenario) -> bool:
    try:
        books, owner = Books(find_toolkit("auto").vendors), owner_of(scenario)
    except RunError:
        return False
    return any(
        books.record(name).as_seen_by(owner).claim_of(str(owner)) for name in books.vendors()
    )


def open_site(
    site: Site,
    scenario: Scenario,
    settings: Settings,
    held: ExitStack,
    *,
    write: bool,
    cases: Sequence[Case] | None = None,
) -> None:
    """Fills `site` as it goes, so that a failure still leaves what was learnt for the report.

    With `write`, the packages are installed and stay so until `held` is closed. Without
    `cases`, the site is for a shell.
    """
    for_acl = cases is None or any(case.backend.is_acl for case in cases)
    runs = write and for_acl and cases is not None and not settings.convert_only
    converts = write and any(case.needs_conversion for case in cases or ())
    state = settings.state(scenario)
    earlier = known_trees(state, scenario.base)
    live = scenario.baseline.opps if scenario.baseline else None
    installed_before = earlier or (state / "opp").exists()
    wants_toolkit = for_acl or scenario.opps or scenario.toolkit.path != "auto"
    if not (wants_toolkit or installed_before or _has_packages_in_toolkit(scenario)):
        return  # only other backends are used, so CANN need not be here
    ours, theirs = _read_packages(scenario.opps, live or [])
    site.toolkit = toolkit = _choose_toolkit(scenario, settings, held, write=write)
    _find_devices(site, toolkit, scenario, runs=runs, converts=converts)

    # A toolkit other than today's is left as it is, since --emulate must not empty the real one.
    private = [tree for tree, in_toolkit in earlier.items() if not in_toolkit]
    sets = [_desire(owner_of(scenario), ours, state, private, toolkit)]
    if live is not None or (state / "baseline").exists():
        sets.append(_desire(baseline_owner_of(scenario), theirs, state / "baseline", [], toolkit))
    raise_together(
        [problem for desired in sets for problem in _check(site, desired, toolkit, settings)]
    )
    if write:
        open_state(state)
        used = {
            item.tree.resolve(): item.spec.scope == "toolkit"
            for item in sets[0].wanted
            if item.tree != state / "opp"
        }
        save_trees(state, scenario.base, earlier | used)

    settled = []
    for desired in sets:
        if write:
            found, changes = reconcile(desired, held, settings.lock_timeout)
        else:
            found = survey(desired)
            changes = found.changes
        site.changes += changes
        settled.append(
            Packages(desired, found, resolve_operators(found.providers, toolkit, site.socs))
        )
    site.packages, site.baseline = settled[0], settled[1] if live is not None else None
    site.notes += _warnings(site.packages)
    for _, package in ours + theirs:
        package.held = None


def device_soc(scenario: Scenario, settings: Settings) -> str | None:
    if not any(case.backend.is_acl for case in cases_of(scenario)):
        return None
    with ExitStack() as held:
        devices = probe(_choose_toolkit(scenario, settings, held, write=True))
    if devices.problem and not settings.convert_only:
        raise RunError(f"cannot use the NPU: {devices.problem}")
    return devices.soc or next(iter(scenario.toolkit.soc), None)


def shell_site(
    scenario: Scenario, settings: Settings, held: ExitStack, *, write: bool
) -> tuple[Site, Environment]:
    """For a shell or a training job, which need the packages and not the models."""
    site = Site()
    open_site(site, scenario, settings, held, write=write)
    assert site.packages is not None
    return site, site.packages.survey.environment
