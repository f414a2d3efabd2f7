"""Seeded input, for a model without a dataset."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.fields import ANY_CASE, Section
from dnmetis_orch.datasets.dataset import Dataset, Feed, Index, Intake
from dnmetis_orch.tensors.spec import Array, TensorSpec, is_float

_FIRST = "pure_infer_data"  # ais_bench's name
# Past Relu6's bend, all negative and near zero; and short of where float16's exp overflows.
_SIGNED_RANGES = ((-1, 1), (-8, 8), (-1, 0), (-0.1, 0.1), (-8, 8), (-3, 3), (-8, 8), (-1, 1))


class Fill(Section):
    range: tuple[float, float] | None = None
    """`[low, high]`, for every input. An integer input gets the whole numbers in it. Default: as
    for `random`."""
    samples: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """How many batches to generate."""

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("range is [low, high]; swap them")
        return self


FillChoice = Annotated[
    Annotated[Literal["random", "zero"], ANY_CASE, Tag("word")] | Annotated[Fill, Tag("section")],
    Discriminator(lambda value: "section" if isinstance(value, dict | Fill) else "word"),
]


def _has_fractions(spec: TensorSpec) -> bool:
    return is_float(spec.dtype) or spec.dtype.kind == "c"


def _uniform(random: Any, spec: TensorSpec, low: float, high: float) -> Array:
    import numpy as np

    values: Array
    if _has_fractions(spec):
        share = random.random(spec.shape)
        with np.errstate(over="ignore"):
            values = np.asarray(low * (1 - share) + high * share).astype(spec.dtype)
        if np.isfinite(values).all():
            return values
    else:
        held = np.iinfo(np.uint8 if spec.dtype == bool else spec.dtype)
        least = max(math.ceil(low), held.min)
        most = min(math.floor(high), 1 if spec.dtype == bool else held.max)
        if least <= most:
            values = random.integers(least, most, spec.shape, held.dtype, endpoint=True)
            return np.asarray(values, spec.dtype)
    raise InputError(f"fill.range [{low:g}, {high:g}] does not fit the input {spec}")


def _usual(random: Any, spec: TensorSpec) -> Array:
    import numpy as np

    # Wider integers are usually indices or masks, for which only 0 and 1 are safe.
    values: Array = (
        random.random(spec.shape, np.float32)
        if _has_fractions(spec)
        else random.integers(0, 256 if spec.dtype == np.uint8 else 2, spec.shape)
    )
    return values.astype(spec.dtype)


class _Generated(Dataset):
    def holds_whole_batches(self, index: Index, specs: list[TensorSpec], batch: int | None) -> bool:
        return True

    def _values(self, random: Any, spec: TensorSpec, sample: int) -> Array:
        raise NotImplementedError

    def feed(self, index: Index, intake: Intake) -> Feed:
        import numpy as np

        for spec in intake.specs:
            if spec.is_free:
                raise InputError(
                    f"the input {spec} has free dims; give the model shapes or a dataset"
                )
        random, samples = np.random.default_rng(0), range(len(index.names))
        return Feed(
            index.samples([self._values(random, s, n) for s in intake.specs] for n in samples)
        )


class GeneratedInput(_Generated):
    fill: FillChoice = "random"

    @property
    def is_usual(self) -> bool:
        """Whether its values are ours to choose."""
        fill = self.fill
        return fill == "random" or (isinstance(fill, Fill) and fill.range is None)

    def index(self, base: Path) -> Index:
        count = self.fill.samples if isinstance(self.fill, Fill) else 1
        names = [_FIRST, *(f"{_FIRST}-{number}" for number in range(2, count + 1))]
        return Index(names, None, str(self.fill), generated=True)

    def _values(self, random: Any, spec: TensorSpec, sample: int) -> Array:
        if isinstance(self.fill, Fill) and self.fill.range:
            return _uniform(random, spec, *self.fill.range)
        return _uniform(random, spec, 0, 0) if self.fill == "zero" else _usual(random, spec)


class SignedInputs(_Generated):
    """What a reference model is also given, since so many faults show only below zero."""

    def index(self, base: Path) -> Index:
        names = [f"signed input {n} ({r[0]} to {r[1]})" for n, r in enumerate(_SIGNED_RANGES, 1)]
        return Index(names, None, "signed", generated=True)

    def _values(self, random: Any, spec: TensorSpec, sample: int) -> Array:
        if _has_fractions(spec):
            # Exact in float16, which atc computes in: near 8, rounding would move an exp by 0.2%.
            values = _uniform(random, spec, *_SIGNED_RANGES[sample])
            return values.real.astype("float16").astype(spec.dtype)
        return _uniform(random, spec, -128, 127) if spec.dtype == "int8" else _usual(random, spec)
