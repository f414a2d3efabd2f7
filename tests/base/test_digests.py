import hashlib

import pytest

from dnmetis_orch.base.digests import hash_files


@pytest.mark.parametrize("large", [None, 0, 70, 199])
def test_digests_keep_their_order_wherever_threads_take_over(tmp_path, large):
    contents = {str(n): bytes([n]) * (16 << 20 if n == large else 1) for n in range(200)}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    found = hash_files(str(tmp_path), {name: (tmp_path / name).stat() for name in contents})
    assert found == [hashlib.sha256(data).hexdigest() for data in contents.values()]
