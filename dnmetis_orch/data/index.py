"""A dataset's samples, labels and digest, settled before anything is installed or run."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from dnmetis_orch.scenario.datasets import ImageDataset, TensorDataset


@dataclass(frozen=True)
class Index:
    spec: ImageDataset | TensorDataset
    names: list[str]
    labels: list[int] | None
    contents: str  # a digest of the samples alone
    digest: str  # of all that decides the inputs and labels
    # For tensors: each input's files in the samples' order, or its one stacked file.
    sources: dict[str, list[Path] | Path] = field(default_factory=dict)
    misread: str | None = None  # why the labels cannot be the ones that were meant

    def stems(self) -> list[str]:
        """What output files are named after."""
        if isinstance(self.spec, TensorDataset):
            return self.names
        plain = [stem_of(name) for name in self.names]
        if len(set(plain)) == len(plain):
            return plain
        full = [os.path.splitext(name)[0].replace("/", "_") for name in self.names]
        return full if len(set(full)) == len(full) else [f"{i}_{s}" for i, s in enumerate(plain)]


def stem_of(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"
