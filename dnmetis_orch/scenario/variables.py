"""`${name}` and `${env:NAME}` in a scenario's values. `$${` stands for a literal `${`."""

import os
import re
from collections.abc import Mapping
from typing import Any

from dnmetis_orch.base.errors import suggestion
from dnmetis_orch.base.fields import BATCH
from dnmetis_orch.scenario.document import (
    MOST_CHARACTERS,
    MOST_DEPTH,
    TOO_LONG,
    KeyPath,
    Problem,
    Unreadable,
)

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_MOST_CHARACTERS = 1 << 16


class _Unresolved(Exception):
    pass


class Variables:
    def __init__(self, declared: Mapping[str, Any], overrides: Mapping[str, str]) -> None:
        self._declared = declared
        self._known = dict(overrides)
        self._pending: list[str] = []
        self._written = 0
        self.used: set[str] = set()
        self.problems: list[Problem] = []

    def _value(self, name: str) -> str:
        self.used.add(name)
        if name.startswith("env:"):
            if name[4:] not in os.environ:
                raise _Unresolved(f"the environment variable {name[4:]} is not set; export it")
            return os.environ[name[4:]]
        if name in self._known:
            return self._known[name]
        if name not in self._declared:
            hint = suggestion(name, self._declared) if self._declared else "declare it under vars"
            raise _Unresolved(f"unknown variable ${{{name}}}; {hint}")
        if not isinstance(self._declared[name], str | int | float):
            raise _Unresolved(f"${{{name}}} has no value; give it with --var {name}=...")
        if name in self._pending or len(self._pending) > MOST_DEPTH:
            raise _Unresolved(
                f"variables refer to each other: {' -> '.join([*self._pending, name])}"
            )
        self._pending.append(name)
        try:
            self._known[name] = self._expand(str(self._declared[name]))
        finally:
            self._pending.pop()
        return self._known[name]

    def _expand(self, text: str) -> str:
        length = len(text)

        def replacement(match: re.Match[str]) -> str:
            nonlocal length
            if match[1] is None:
                return "${"
            value = BATCH if match[0] == BATCH else self._value(match[1])
            if (length := length + len(value)) > _MOST_CHARACTERS:
                raise _Unresolved(f"longer than {_MOST_CHARACTERS:,} characters once expanded")
            if (written := self._written + len(value)) > MOST_CHARACTERS:
                raise Unreadable(1, TOO_LONG)
            self._written = written
            return value

        return _REFERENCE.sub(replacement, text)

    def substitute(self, value: Any, path: KeyPath = ()) -> Any:
        if isinstance(value, dict):
            return {key: self.substitute(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.substitute(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        try:
            expanded = type(value)(self._expand(value))
            if BATCH in expanded and path[0] != "models":
                raise _Unresolved(f"{BATCH} has a value only inside a model")
        except _Unresolved as error:
            self.problems.append(Problem(path, str(error)))
            return value
        return expanded
