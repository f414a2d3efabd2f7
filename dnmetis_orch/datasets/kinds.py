"""Every kind of dataset that a scenario can name."""

from dnmetis_orch.datasets.audio import AudioDataset
from dnmetis_orch.datasets.images import ImageDataset
from dnmetis_orch.datasets.tensors import TensorDataset
from dnmetis_orch.datasets.text import TextDataset

DATASETS = (
    ImageDataset,
    TensorDataset,
    TextDataset,
    AudioDataset,
)
