"""Whether a model's table of tokens has a row for each id that its texts become."""

from pathlib import Path

import numpy as np

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files.digests import hash_path, recall, remember
from dnmetis_orch.models.datasets.samples import Index
from dnmetis_orch.models.datasets.sequences import roles_of
from dnmetis_orch.models.datasets.text.index import read_tokenizer
from dnmetis_orch.models.datasets.text.keys import ROLE_SIGNS, TextKeys
from dnmetis_orch.tensors.spec import ANY_RANK, TensorSpec


def _rows(spec: TextKeys, model: Path) -> int | None:
    from dnmetis_orch.tensors.id_ranges import id_ranges
    from dnmetis_orch.tensors.onnx_inputs import read_inputs

    try:
        specs = [TensorSpec(each.name, np.dtype(np.int64), ANY_RANK) for each in read_inputs(model)]
        ids = roles_of(specs, spec.inputs, ROLE_SIGNS).index("ids")
    except InputError:  # the backend may still load it, and the feed names what it cannot fill
        return None
    return id_ranges([model], specs)[ids].limit


def check_token_ids(spec: TextKeys, index: Index, model: Path) -> None:
    """An NPU need not refuse an id past the table, and its garbage would fail the model."""
    if recall("token-ids", key := [hash_path(model), index.digest]):
        return
    tokenizer, rows = read_tokenizer(spec).compile(), _rows(spec, model)
    if rows is not None and max(tokenizer.get_vocab().values()) >= rows:
        for name, (first, *second) in zip(index.names, index.texts, strict=True):
            text = (first, *second) if second else first
            if (highest := max(tokenizer.encode(text, truncation=None).ids, default=0)) >= rows:
                raise InputError(
                    f"{spec.tokenizer}: gives {name} the id {highest}, but {model} knows only "
                    f"{rows} tokens; use the model's own tokenizer"
                )
    remember("token-ids", key, True)
