import numpy as np
import pytest

from dnmetis_orch import _core


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("planar", [True, False])
def test_every_size_matches_numpy_and_stays_inside_its_target(dtype, channels, planar):
    random = np.random.default_rng(0)
    table = random.integers(0, np.iinfo(dtype).max, (channels, 256), dtype)
    for pixels in [*range(1, 200), 224 * 224]:
        image = random.integers(0, 256, (pixels, channels), np.uint8)
        expected = table[np.arange(channels), image]
        room = np.zeros(image.size + 2, dtype)
        _core.lookup(table, channels, planar, image, room[1:-1])
        assert np.array_equal(room, np.pad((expected.T if planar else expected).ravel(), 1))
