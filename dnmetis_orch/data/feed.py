"""A feed gives a model its samples, checked against what the model takes.

Its `specs` describe one sample: the model's inputs, with the batch axis cut to 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator

import numpy as np

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec, is_float

Sample = list[Array]


class Feed(ABC):
    def __init__(self, specs: list[TensorSpec]) -> None:
        self.specs = specs

    @abstractmethod
    def samples(self) -> Generator[Sample, None, None]:
        """Each is valid only until the next is taken."""

    def shapes(self, sample: Sample) -> list[Shape]:
        return [array.shape for array in sample]

    def write(self, sample: Sample, targets: list[Array]) -> None:
        for array, target in zip(sample, targets, strict=True):
            target[...] = array


class GeneratedFeed(Feed):
    """One seeded batch, for a model without a dataset."""

    STEM = "pure_infer_data"  # ais_bench's name for it

    def __init__(self, specs: list[TensorSpec], fill: str) -> None:
        super().__init__(specs)
        self._zero = fill == "zero"
        for spec in specs:
            if spec.is_free:
                raise InputError(
                    f"the input {spec} has free dims; give the model shapes or a dataset"
                )

    def samples(self) -> Generator[Sample, None, None]:
        random = np.random.default_rng(0)

        def generate(spec: TensorSpec) -> Array:
            if self._zero:
                return np.zeros(spec.shape, spec.dtype)
            if is_float(spec.dtype) or spec.dtype.kind == "c":
                return random.random(spec.shape, np.float32).astype(spec.dtype)
            # Wider integers are usually indices or masks, for which only 0 and 1 are safe.
            return random.integers(0, 256 if spec.dtype == np.uint8 else 2, spec.shape).astype(
                spec.dtype
            )

        yield [generate(spec) for spec in self.specs]
