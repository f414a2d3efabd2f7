"""What the command line adds to a scenario."""

from dataclasses import dataclass
from pathlib import Path

from dnmetis_orch.scenario.root import Scenario


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The flags of `dnmetis apply`, under the same names."""

    state_dir: str | Path | None = None
    out: str | Path | None = None
    only: tuple[str, ...] = ()
    emulate: bool = False
    no_speed: bool = False
    convert_only: bool = False
    ray: str | None = None
    lock_timeout: float = 3600

    def state(self, scenario: Scenario) -> Path:
        return (
            Path(self.state_dir or scenario.base / ".dnmetis" / scenario.name)
            .expanduser()
            .resolve()
        )

    def report_folder(self, scenario: Scenario) -> Path:
        return Path(self.out or self.state(scenario) / "report").expanduser().absolute()
