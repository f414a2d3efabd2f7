"""What the two routes to an operator have in common."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from dnmetis_orch.operators.arena import Region
from dnmetis_orch.operators.space import Space


class Refused(Exception):
    """The operator does not take these shapes or attributes."""


class Call(NamedTuple):
    """Each operand is its tensors: none where it is absent."""

    space: Space
    inputs: list[list[Region]]
    outputs: list[list[Region]]
    attrs: Mapping[str, Any]


class Launch(NamedTuple):
    """`function(*arguments, stream)` queues it. A workspace's address goes before the arguments."""

    name: str
    function: Any
    arguments: tuple[int, ...]
    workspace: int | None = None  # its size

    def arguments_with(self, workspace_address: int) -> tuple[int, ...]:
        return self.arguments if self.workspace is None else (workspace_address, *self.arguments)


class Route(Protocol):
    library: str  # that serves the call

    def bind(self, call: Call, *, repeatable: bool = False) -> AbstractContextManager[Launch]:
        """Good for one launch, unless `repeatable`. Raises `Refused`."""
