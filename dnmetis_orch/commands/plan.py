"""What `apply` would install and convert."""

from dnmetis_orch.base.digests import read_only_caches
from dnmetis_orch.build.convert import Converter
from dnmetis_orch.judge.operators import judge_operators
from dnmetis_orch.provision.provisioner import Provisioner
from dnmetis_orch.results import Plan, PlannedCase
from dnmetis_orch.runtime.expansion import all_cases
from dnmetis_orch.runtime.workload import check_inputs
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.consistency import notes_on
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings


def plan_scenario(scenario: Scenario, settings: Settings | None = None) -> Plan:
    """What `apply` would install and convert. Writes nothing."""
    settings, planned, notes = settings or Settings(), [], []
    with read_only_caches(), Provisioner(scenario, settings, write=False) as provisioner:
        cases = all_cases(scenario, settings)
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
                expected = case.subject.expect_operators
                for target in judge_operators(expected, converter.record, list(expected)):
                    if target.status == "failed":
                        notes.append(f"{case.name} will fail {target.metric}: {target.message}")
            planned.append(entry)
    fields = dict(deployment) | {"name": scenario.name, "notes": deployment.notes + notes}
    return Plan(**fields, cases=planned)
