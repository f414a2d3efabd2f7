"""Every kind of dataset that a scenario can name."""

from dnmetis_orch.datasets.images import ImageDataset
from dnmetis_orch.datasets.tensors import TensorDataset

DATASETS = (
    ImageDataset,
    TensorDataset,
)
