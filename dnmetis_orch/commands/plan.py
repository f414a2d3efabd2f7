"""What `apply` would install and convert."""

from collections.abc import Iterator
from contextlib import suppress

from dnmetis_orch.base.digests import read_only_caches
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.build.convert import Converter, inputs_of
from dnmetis_orch.build.provenance import predicted_nodes
from dnmetis_orch.judge.operators import EVIDENCE, judge_operators
from dnmetis_orch.provision.provisioner import Provisioner
from dnmetis_orch.provision.site import Site
from dnmetis_orch.results import Conversion, Plan, PlannedCase
from dnmetis_orch.runtime.expansion import all_cases
from dnmetis_orch.runtime.workload import check_inputs
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.consistency import notes_on
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings
from dnmetis_orch.tensors.nodes import Node


def _predictions(
    case: Case, record: Conversion, site: Site, scenario: Scenario, settings: Settings
) -> Iterator[str]:
    assert site.packages is not None
    expected, inputs = case.subject.expect_operators, inputs_of(case, scenario.base)
    nodes: list[Node] = []
    if record.operators and inputs.flags["framework"] == "5":
        mode, providers = settings.toolkit(scenario).precision_mode, site.packages.providers
        with suppress(InputError):  # atc will say more
            nodes = list(predicted_nodes(inputs.model, inputs.flags, mode, providers, record.soc))
    first = {each.op_type: each.vendor for each in record.operators}
    # A plugin may give a node another type than it has in the source.
    held = {node.op_type for node in nodes}
    nodes += [Node(name, name) for name in expected.keys() - held]
    watched = {name: vendor for name, vendor in first.items() if name in held} | expected
    for name, target in zip(watched, judge_operators(watched, record, nodes), strict=True):
        if target.status == "failed":
            outcome = f" will fail {target.metric}" if name in expected else f": {name}"
            yield f"{case.name}{outcome}: {target.message.partition(EVIDENCE)[0]}"


def plan_scenario(scenario: Scenario, settings: Settings | None = None) -> Plan:
    """What `apply` would install and convert. Writes nothing."""
    settings, planned, notes = settings or Settings(), [], list[str]()
    with read_only_caches(), Provisioner(scenario, settings, write=False) as provisioner:
        cases = all_cases(scenario, settings).cases
        check_inputs(scenario, cases, settings, with_data=False)
        site = provisioner.provision(cases)
        deployment = site.describe(notes_on(scenario))
        for case in cases:
            entry = PlannedCase(
                name=case.name, conversion="needed" if case.needs_conversion else "none"
            )
            if isinstance(case, Case) and case.needs_conversion and site.packages and site.socs:
                converter = Converter(case, site, site.packages, scenario.base)
                entry.conversion = "cached" if converter.cached() else "needed"
                notes += _predictions(case, converter.record, site, scenario, settings)
            planned.append(entry)
    fields = dict(deployment) | {"name": scenario.name, "notes": deployment.notes + notes}
    return Plan(**fields, cases=planned)
