"""What the quickstart's operator should compute."""

import math

import numpy as np


def gelu(x: np.ndarray) -> np.ndarray:
    erf = np.vectorize(math.erf, otypes=[float])
    return x / 2 * (1 + erf(x / math.sqrt(2)))
