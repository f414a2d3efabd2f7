"""One seeded batch, for a model without a dataset."""

from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.datasets.dataset import Dataset, Feed, Index, Intake
from dnmetis_orch.tensors.spec import Array, TensorSpec, is_float


class GeneratedInput(Dataset):
    fill: str = "random"

    def index(self, base: Path) -> Index:
        return Index(["pure_infer_data"], None, self.fill, generated=True)  # ais_bench's name

    def holds_whole_batches(self, index: Index, specs: list[TensorSpec], batch: int | None) -> bool:
        return True

    def feed(self, index: Index, intake: Intake) -> Feed:
        import numpy as np

        random = np.random.default_rng(0)

        def generate(spec: TensorSpec) -> Array:
            if spec.is_free:
                raise InputError(
                    f"the input {spec} has free dims; give the model shapes or a dataset"
                )
            if self.fill == "zero":
                return np.zeros(spec.shape, spec.dtype)
            if is_float(spec.dtype) or spec.dtype.kind == "c":
                return random.random(spec.shape, np.float32).astype(spec.dtype)
            # Wider integers are usually indices or masks, for which only 0 and 1 are safe.
            beyond = 256 if spec.dtype == np.uint8 else 2
            return random.integers(0, beyond, spec.shape).astype(spec.dtype)

        return Feed(index.samples([list(map(generate, intake.specs))]))
