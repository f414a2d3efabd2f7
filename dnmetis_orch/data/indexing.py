"""From a dataset of either kind to its index."""

from pathlib import Path

from dnmetis_orch.base.errors import InputError, explain_os_error
from dnmetis_orch.data.image_index import index_images
from dnmetis_orch.data.index import Index
from dnmetis_orch.data.tensor_index import index_tensors
from dnmetis_orch.scenario.datasets import ImageDataset, TensorDataset


def index_dataset(spec: ImageDataset | TensorDataset, base: Path, notes: list[str]) -> Index:
    try:
        if isinstance(spec, ImageDataset):
            return index_images(spec, base, notes)
        return index_tensors(spec, notes)
    except OSError as error:
        raise InputError(explain_os_error(error)) from None
