"""Changes to an environment, as one value that both a process and a shell script can take."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from dnmetis_orch.base.templates import render

CUSTOM_OPP_PATH = "ASCEND_CUSTOM_OPP_PATH"
STAND_INS = "DNMETIS_STAND_INS"  # JSON: a folder for each vendor. CANN takes no notice of it


@dataclass(frozen=True)
class Environment:
    values: dict[str, str] = field(default_factory=dict)
    # For colon-separated variables: the entries that go before and after the inherited ones.
    lists: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)
    unset: tuple[str, ...] = ()

    def with_first(self, name: str, entries: Iterable[object]) -> Self:
        first, last = self.lists.get(name, ([], []))
        first = list(dict.fromkeys([*map(str, entries), *first]))
        return replace(self, lists={**self.lists, name: (first, last)}) if first else self

    def with_last(self, name: str, entries: Iterable[object]) -> Self:
        first, last = self.lists.get(name, ([], []))
        last = [entry for entry in dict.fromkeys([*last, *map(str, entries)]) if entry not in first]
        return replace(self, lists={**self.lists, name: (first, last)}) if last else self

    def with_exactly(self, name: str, entries: Iterable[object]) -> Self:
        """With no entries the variable is unset, since CANN takes an empty one as an error."""
        if value := ":".join(map(str, entries)):
            return replace(self, values={**self.values, name: value})
        return replace(self, unset=(*self.unset, name))

    def applied_to(self, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
        result = {name: value for name, value in inherited.items() if name not in self.unset}
        result |= self.values
        for name, (first, last) in self.lists.items():
            kept = (e for e in result.get(name, "").split(":") if e and e not in first + last)
            result[name] = ":".join([*first, *kept, *last])
        return result

    def script(self) -> str:
        return render("set_env.bash", environment=self)
