"""`kind: tensors`: `.npy` and `.bin` files."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from dnmetis_orch.base.fields import FilePath, one_or_more
from dnmetis_orch.datasets.dataset import Dataset, Feed, Index, Intake
from dnmetis_orch.tensors.spec import TensorSpec, by_input


class TensorDataset(Dataset):
    kind: Literal["tensors"]
    inputs: Annotated[
        dict[str, Annotated[list[FilePath], Field(min_length=1), one_or_more(Path | list[Path])]],
        Field(min_length=1),
    ]
    """By input name (or position, from `"#0"`): a folder of `.npy` or `.bin` files, one stacked
    `.npy`, or a list of files."""
    stacked: bool = True
    """A lone `.npy` file holds all the samples along its first axis, not just one."""
    whole_batches: Annotated[
        bool | None,
        BeforeValidator(
            lambda v: None if v == "auto" else v, json_schema_input_type=bool | Literal["auto"]
        ),
    ] = False
    """Each file holds a whole batch, not one sample. `auto` goes by the first file's size."""
    labels: FilePath | None = None
    """`stem label` lines, or an `.npy` of labels in the samples' order."""

    @property
    def may_be_annotated(self) -> bool:
        return self.labels is not None

    def index(self, base: Path) -> Index:
        from dnmetis_orch.datasets.tensor_index import index_tensors

        return index_tensors(self)

    def feed(self, index: Index, intake: Intake) -> Feed:
        from dnmetis_orch.datasets.tensor_feed import tensor_samples

        return Feed(tensor_samples(index, intake.specs))

    def holds_whole_batches(self, index: Index, specs: list[TensorSpec], batch: int | None) -> bool:
        from dnmetis_orch.datasets.tensor_feed import holds_a_whole_batch

        if self.whole_batches is not None:
            return self.whole_batches
        first, files = specs[0], index.sources[by_input(list(index.sources), specs)[0]]
        if batch is None or not first.shape or not isinstance(files, list):
            return isinstance(files, list)
        return holds_a_whole_batch(files[0], replace(first, shape=(batch, *first.shape[1:])))
