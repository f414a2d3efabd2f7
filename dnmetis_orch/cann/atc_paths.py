"""Up to CANN 9.0, `atc` refuses a file whose real path holds a space, an @ or the like."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from dnmetis_orch.cann.atc_inputs import OUTPUT_FLAGS, AtcInputs

_REFUSED = re.compile("[^\u4e00-\u9fa5A-Za-z0-9./_-]")


def is_plain(path: str | Path) -> bool:
    return not _REFUSED.search(os.path.realpath(path))


@contextmanager
def plain_folder(inside: Path) -> Iterator[Path]:
    """An empty one: in the first place with a plain path, or else `inside` all the same."""
    places = (inside, tempfile.gettempdir(), "/var/tmp", "/tmp")
    place = next((p for p in places if is_plain(p) and os.access(p, os.W_OK)), inside)
    with tempfile.TemporaryDirectory(
        prefix="atc-", dir=place, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def _copy(source: Path, target: Path) -> Path:
    """Not a link of either kind: `atc` follows a symbolic one, and ONNX refuses a hard one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)
    return target


@contextmanager
def with_plain_paths(inputs: AtcInputs, folder: Path) -> Iterator[AtcInputs]:
    """Copies into `folder` what needs it, and afterwards copies out what `atc` was to write."""

    def stand_in(flag: str, path: str | Path) -> Path:
        return folder / flag / _REFUSED.sub("_", Path(path).name)

    model, flags = inputs.model, dict(inputs.flags)
    if not all(map(is_plain, [model, *inputs.weights])):
        model = _copy(inputs.model, stand_in("model", model))
        for path in inputs.weights:
            _copy(path, model.parent / os.path.relpath(path, inputs.model.parent))
    for flag, path in inputs.files.items():
        if not is_plain(path):
            flags[flag] = str(_copy(path, stand_in(flag, path)))
    redirected = [flag for flag in OUTPUT_FLAGS & flags.keys() if not is_plain(flags[flag])]
    for flag in redirected:
        (folder / flag).mkdir()
        flags[flag] = str(stand_in(flag, flags[flag]))
    try:
        yield replace(inputs, model=model, flags=flags)
    finally:
        for flag in (flag for flag in redirected if os.path.exists(flags[flag])):
            _copy(Path(flags[flag]), Path(inputs.flags[flag]))
