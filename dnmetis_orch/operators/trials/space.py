"""A case's trials: what is settled for all of them, and what each one chooses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.operators import Declaration
from dnmetis_orch.cann.packing import RANKS, packed_shape
from dnmetis_orch.compare.stated_tolerance import MsopstThreshold, OwnTolerance
from dnmetis_orch.operators.dims import MORE_DIMS, NOT_FINITE, DimLimits, evaluate
from dnmetis_orch.tensors.spec import Shape, dtype_of

Template = tuple[int | str, ...]
SIZES = "sizes"
_MOST_ELEMENTS = 1 << 33
# What is left of a shape that is to be broadcast back to it.
BROADCASTS: dict[str, Callable[[Shape], Shape]] = {
    "one": lambda shape: (1,),
    "row": lambda shape: shape[-1:],
    "column": lambda shape: (*shape[:-1], 1),
    "first": lambda shape: (1, *shape[1:]),
    "even": lambda shape: tuple(size if axis % 2 else 1 for axis, size in enumerate(shape)),
    "odd": lambda shape: tuple(1 if axis % 2 else size for axis, size in enumerate(shape)),
}


@dataclass(frozen=True)
class Trial:
    """All that it takes to make the same inputs again. Stored regressions hold these fields."""

    dims: Mapping[str, int] = field(default_factory=dict)
    leading: Shape = ()  # what "..." stands for
    attrs: Mapping[str, Any] = field(default_factory=dict)  # a number's may be an expression
    absent: frozenset[str] = frozenset()
    length: int = 0  # an index into each list's lengths
    values: str = "signed"  # or positive, negative, special, zeros, ones, ramp, or a pattern
    scale: float = 1
    constants: Mapping[str, int | float] = field(default_factory=dict)  # inputs of one value
    seed: tuple[int, ...] = (0,)
    is_listed: bool = False
    kind: str = SIZES
    focus: str | None = None  # the only input that has the pattern
    broadcast: Mapping[str, str] = field(default_factory=dict)  # by input, among BROADCASTS
    views: Mapping[str, str] = field(default_factory=dict)  # by operand, how it lies in its storage
    after: "Trial | None" = None  # which is launched just before it

    def size_of(self, term: Any) -> Any:
        """A number stays as it is."""
        if isinstance(term, list):
            return list(map(self.size_of, term))
        if not isinstance(term, str):
            return term
        if term in self.dims:
            return self.dims[term]
        return float(term) if NOT_FINITE.fullmatch(term) else evaluate(term, self.dims)

    def shape_of(self, template: Template) -> Shape:
        shape: Shape = ()
        for dim in template:
            shape += self.leading if dim == MORE_DIMS else (max(0, self.size_of(dim)),)
        return shape


@dataclass(frozen=True)
class TensorPlan:
    name: str
    dtype: str
    format: str = "ND"
    origin: tuple[str, Shape] | None = field(default=None, kw_only=True)  # of a private format
    # The plain format that its shapes and the golden function's are in, where dnmetis packs it.
    packed_from: str | None = field(default=None, kw_only=True)

    def stored_shape(self, shape: Shape) -> Shape:
        if not self.packed_from or len(shape) not in RANKS[self.format]:
            return shape
        return packed_shape(shape, self.format, self.packed_from, dtype_of(self.dtype).itemsize)


@dataclass(frozen=True)
class InputPlan(TensorPlan):
    shapes: tuple[Template, ...] = ((MORE_DIMS,),)  # a list's members take them in turn
    lengths: tuple[int, ...] = ()  # empty unless it is a list
    absent: tuple[bool, ...] = (False,)
    range: tuple[Any, Any] | None = None
    values: Any = None
    file: Path | None = None
    call: str | None = None
    has_special_values: bool = False
    distribution: str = "uniform"
    planted: tuple[float, ...] = ()  # values that must be among those drawn
    shares_a_shape: bool = False  # since it has none of its own
    may_be_left_out: bool = False  # it is optional, and the entry says nothing of that
    awaits_make: bool = False  # which alone knows its shape

    @property
    def is_generated(self) -> bool:
        return self.values is None and not (self.file or self.call)

    def shapes_in(self, trial: Trial) -> list[Shape]:
        if self.name in trial.absent:
            return []
        count = self.lengths[trial.length % len(self.lengths)] if self.lengths else 1
        shapes = [trial.shape_of(self.shapes[member % len(self.shapes)]) for member in range(count)]
        how = trial.broadcast.get(self.name)
        return list(map(BROADCASTS[how], shapes)) if how else shapes


@dataclass(frozen=True)
class OutputPlan(TensorPlan):
    stated_shape: Shape | None = None  # only msopst's golden functions are told it
    initial: float | str | None = None  # or an input's name
    allow_trivial: bool = False
    is_left_out: bool = False  # by an msopst case
    same_as: str | None = None
    tolerance: str | OwnTolerance | None = None
    check: str | None = None


@dataclass(frozen=True)
class Space:
    declaration: Declaration
    inputs: tuple[InputPlan, ...]
    outputs: tuple[OutputPlan, ...]
    dims: Mapping[str, DimLimits]
    attrs: Mapping[str, list[Any]]  # the choices, of every attribute
    golden: str
    tolerance: str | OwnTolerance | MsopstThreshold = "mixed"
    deterministic: bool = True
    is_msopst: bool = False  # whose golden functions have a convention of their own
    stated_attrs: frozenset[str] = frozenset()  # those that the user set
    unset_attrs: frozenset[str] = frozenset()  # empty for the kernel, None for the golden function
    make: str | None = None
    skip: frozenset[str] = frozenset()  # kinds of trial
    has_a_narrow_domain: bool = False  # so that shapes are best taken from trials that ran
    must_refuse: bool = False  # as a listed case may expect
    saturates: bool = False  # its chip does, as the worker knows

    @property
    def users_functions(self) -> list[tuple[str, str]]:
        """Each with what it is."""
        generators = [*(plan.call for plan in self.inputs), self.make]
        judges = [self.golden, *(plan.check for plan in self.outputs)]
        return [
            *(("golden", name) for name in judges if name),
            *(("generator", name) for name in generators if name),
        ]

    def shared_input(self, output: int) -> int | None:
        """The position of the input whose buffer that output is in."""
        if name := self.outputs[output].same_as:
            return [plan.name for plan in self.inputs].index(name)
        return self.declaration.input_of(self.declaration.outputs[output])

    def attributes(self, trial: Trial) -> dict[str, Any]:
        """With their expressions worked out."""
        found = dict(trial.attrs)
        for attribute in self.declaration.attributes:
            if isinstance(given := found.get(attribute.name), str | list):
                is_text = attribute.scalar == "str"
                found[attribute.name] = attribute.value_of(
                    given if is_text else trial.size_of(given)
                )
        return found

    @property
    def ranks(self) -> range:
        """Of what "..." may stand for."""
        open_ended = [(plan, t) for plan in self.inputs for t in plan.shapes if MORE_DIMS in t]
        if not open_ended:
            return range(1)
        for plan, template in open_ended:
            if plan.packed_from:
                least, most = (RANKS[plan.format][end] - len(template) + 1 for end in (0, -1))
                return range(max(0, least), max(0, least, min(most, 4)) + 1)
            if plan.format in ("NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC", "NCL", "NC"):
                rank = max(0, len(plan.format) - len(template) + 1)
                return range(rank, rank + 1)
        others = [len(template) - 1 for _, template in open_ended]
        return range(int(min(others) == 0), max(2, 6 - max(others)))

    def shapes(self, trial: Trial) -> dict[str, list[int]]:
        return {
            f"{plan.name}[{member}]" if plan.lengths else plan.name: list(shape)
            for plan in self.inputs
            for member, shape in enumerate(plan.shapes_in(trial))
        }

    def elements(self, trial: Trial) -> int:
        """Of its largest input."""
        if any(plan.awaits_make for plan in self.inputs):
            return prod(trial.dims.values())
        shapes = (plan.stored_shape(s) for plan in self.inputs for s in plan.shapes_in(trial))
        return max(map(prod, shapes), default=0)

    def require_possible(self, trial: Trial) -> None:
        for plan in self.inputs:
            count = sum(prod(filter(None, shape)) for shape in plan.shapes_in(trial))
            if count > _MOST_ELEMENTS:
                raise InputError(
                    f"{plan.name} has {count:,} elements, past the limit of {_MOST_ELEMENTS:,}"
                )
