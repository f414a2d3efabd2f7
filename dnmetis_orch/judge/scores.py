"""Classification scores."""

import numpy as np

from dnmetis_orch.tensors.spec import Array

NO_PREDICTION = -1


def _comparable(scores: Array) -> Array:
    return (
        scores if scores.dtype.kind in "iu" or scores.itemsize >= 4 else scores.astype(np.float32)
    )


def top_class(scores: Array) -> int:
    """Ties go to the lowest index. A NaN anywhere leaves no prediction."""
    scores = _comparable(scores)
    best = int(scores.argmax())  # numpy's argmax stops at the first NaN
    return best if scores[best] == scores[best] else NO_PREDICTION


def rank_of(label: int, scores: Array) -> int:
    """How many classes come before the label."""
    scores = _comparable(scores)
    own = scores[label]
    return int(np.count_nonzero(scores[:label] >= own) + np.count_nonzero(scores[label:] > own))
