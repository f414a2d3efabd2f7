"""Removing what a scenario installed."""

from contextlib import ExitStack

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.cann.toolkit import find_toolkit
from dnmetis_orch.opp.reconcile import Desired, reconcile
from dnmetis_orch.results import Change
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.state import baseline_owner_of, known_trees, owner_of


def remove_packages(scenario: Scenario, settings: Settings) -> list[Change]:
    """Needs no package file: the trees' own records say what is ours."""
    state = settings.state(scenario)
    trees = {opp.install_path.resolve(): False for opp in scenario.opps if opp.install_path}
    earlier = known_trees(state, scenario.base)
    trees |= {
        tree: in_toolkit
        for tree, in_toolkit in earlier.items()
        if not (in_toolkit and settings.emulate)
    }
    trees |= {state / "opp": False, state / "toolkit/opp/vendors": True}
    if scenario.toolkit.path != "emulated" and not settings.emulate:
        try:
            trees[find_toolkit(scenario.toolkit.path).vendors] = True
        except RunError:
            if any(opp.scope == "toolkit" for opp in scenario.opps) and not any(earlier.values()):
                raise
    # One tree under two names would wait for its own lock.
    trees = {tree.resolve(): in_toolkit for tree, in_toolkit in trees.items()}
    baseline = state / "baseline"
    changes = []
    for desired in (
        Desired(owner_of(scenario), [], trees, None, state / "set_env.bash"),
        Desired(
            baseline_owner_of(scenario),
            [],
            {baseline / "opp": False},
            None,
            baseline / "set_env.bash",
        ),
    ):
        with ExitStack() as held:
            changes += reconcile(desired, held, settings.lock_timeout)[1]
    return changes
