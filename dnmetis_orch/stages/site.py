"""This host, as a scenario has it: the toolkit, the devices and the installed packages."""

import os
from dataclasses import dataclass, field

from dnmetis_orch import __version__
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.devices import Devices
from dnmetis_orch.cann.toolkit import Toolkit
from dnmetis_orch.opp.reconcile import Desired, Survey, survey
from dnmetis_orch.results import Change, Deployment, Host, Operator


@dataclass(frozen=True)
class Packages:
    desired: Desired
    survey: Survey
    operators: list[Operator]

    @property
    def is_intact(self) -> bool:
        """Huawei's installers, and people, take no notice of our locks."""
        try:
            now = survey(self.desired)
        except (InputError, OSError):
            return False
        return not now.steps and now.vendors == self.survey.vendors


@dataclass
class Site:
    toolkit: Toolkit | None = None
    devices: Devices = field(default_factory=Devices)
    socs: list[str] = field(default_factory=list)
    packages: Packages | None = None
    baseline: Packages | None = None
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def emulated(self) -> bool:
        return self.devices.emulated or bool(self.toolkit and self.toolkit.emulated)

    @property
    def package_sets(self) -> list[Packages]:
        return [packages for packages in (self.packages, self.baseline) if packages]

    @property
    def locks(self) -> list[int]:
        return self.packages.survey.locks if self.packages else []

    def describe(self, into: Deployment) -> None:
        toolkit = self.toolkit
        into.emulated = self.emulated
        into.environment = Host(
            toolkit=str(toolkit.home) if toolkit else None,
            cann_version=toolkit.version if toolkit else None,
            soc=self.devices.soc or ", ".join(self.socs) or None,
            library=self.devices.library,
            host=os.uname().nodename,
            dnmetis_version=__version__,
            log_level=os.environ.get("ASCEND_GLOBAL_LOG_LEVEL"),
        )
        into.opps = (
            [placed.installed for placed in self.packages.survey.placed] if self.packages else []
        )
        into.operators = self.packages.operators if self.packages else []
        into.changes = self.changes
        into.notes += self.notes
