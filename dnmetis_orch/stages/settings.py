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

    def command_for(self, scenario: Scenario) -> list[str]:
        """The `apply` that these stand for, short of `only` and `out`. Empty without a file."""
        if scenario.origin.file is None:
            return []
        flags = [f"--var={name}={value}" for name, value in scenario.origin.variables.items()]
        flags += [f"--state-dir={self.state(scenario)}"] * bool(self.state_dir)
        flags += ["--emulate"] * self.emulate + ["--no-speed"] * self.no_speed
        flags += ["--convert-only"] * self.convert_only + [f"--ray={self.ray}"] * bool(self.ray)
        return ["dnmetis", "apply", str(scenario.origin.file), *flags]
