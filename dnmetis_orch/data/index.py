"""A dataset's samples, labels and digest, settled before anything is installed or run."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_128  # SHA-256 would add 5% to the cost of decoding a JPEG

from dnmetis_orch.base.callables import source_file
from dnmetis_orch.base.digests import digest_of, hash_files, hash_path
from dnmetis_orch.base.errors import InputError, explain_os_error, some
from dnmetis_orch.data.labels import read_labels
from dnmetis_orch.scenario.datasets import ImageDataset, TensorDataset
from dnmetis_orch.scenario.fields import resolve

_IMAGES = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".gif",
    ".ppm",
    ".pgm",
)
_NOT_SAMPLES = (".txt", ".md", ".json", ".csv", ".xml", ".yaml", ".db", ".ini", "license", "readme")
_TENSORS = (".npy", ".bin")


@dataclass(frozen=True)
class Index:
    spec: ImageDataset | TensorDataset
    names: list[str]
    labels: list[int] | None
    contents: str  # a digest of the samples alone
    digest: str  # of all that decides the inputs and labels
    # For tensors: each input's files in the samples' order, or its one stacked file.
    sources: dict[str, list[Path] | Path] = field(default_factory=dict)

    def stems(self) -> list[str]:
        """What output files are named after."""
        if isinstance(self.spec, TensorDataset):
            return self.names
        plain = [_stem(name) for name in self.names]
        if len(set(plain)) == len(plain):
            return plain
        full = [os.path.splitext(name)[0].replace("/", "_") for name in self.names]
        return full if len(set(full)) == len(full) else [f"{i}_{s}" for i, s in enumerate(plain)]


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]


def _natural(name: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def images_under(root: Path) -> list[str]:
    return [name for name in _files_under(root) if name.lower().endswith(_IMAGES)]


def _files_under(root: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        raise error

    names = []
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        subfolders[:] = filter(_visible, subfolders)
        prefix = "" if folder == str(root) else os.path.relpath(folder, root) + "/"
        names += [prefix + name for name in files if _visible(name)]
    return sorted(names)


def _label_file(spec: ImageDataset, base: Path) -> Path | None:
    if spec.labels is None:
        return spec.path / "val_map.txt" if (spec.path / "val_map.txt").exists() else None
    inside, beside = resolve(spec.labels, spec.path), resolve(spec.labels, base)
    if inside.exists() and beside.exists() and inside.read_bytes() != beside.read_bytes():
        raise InputError(f"labels could mean {inside} or {beside}; give a longer path")
    if not inside.exists() and not beside.exists():
        raise InputError(f"{inside}: no such label file, nor beside the scenario")
    return inside if inside.exists() else beside


def _image_finder(root: Path, images: list[str]) -> Callable[[str], str | None]:
    listed = set(images)
    by_alias: dict[str, str | None] = {}

    def find(name: str) -> str | None:
        if name in listed:
            return name
        if "\0" not in name and os.path.isfile(os.path.join(root, name)):
            return os.path.normpath(name)
        if not by_alias:
            for image in images:
                normal = unicodedata.normalize("NFC", image)
                for alias in {normal, os.path.splitext(normal)[0]}:
                    by_alias[alias] = None if alias in by_alias else image
        return by_alias.get(unicodedata.normalize("NFC", name))

    return find


def _index_images(spec: ImageDataset, base: Path, notes: list[str]) -> Index:
    if not spec.path.is_dir():
        raise InputError(f"{spec.path}: no such folder of images")
    labels: list[int] | None = None
    if label_file := _label_file(spec, base):
        images = images_under(spec.path)
        labelled = read_labels(label_file, _image_finder(spec.path, images), notes)
        names, labels = list(labelled), list(labelled.values())
        if unlisted := [name for name in images if name not in labelled]:
            notes.append(
                f"{label_file} leaves out {len(unlisted)} images of its folder: {some(unlisted, 2)}"
            )
    else:
        # Whatever is not plainly something else is a sample, so none is skipped for its name.
        names = [n for n in _files_under(spec.path) if not n.lower().endswith(_NOT_SAMPLES)]
        loose = [name for name in names if "/" not in name]
        if loose and len(loose) < len(names):
            raise InputError(
                f"{spec.path}: {some(loose, 2)} is in no class folder; move it, or give labels"
            )
        if not loose:
            folders = (p.name for p in spec.path.iterdir() if p.is_dir() and _visible(p.name))
            classes = sorted(folders)
            # Folders named 0, 1, ... 10 are the labels themselves; sorted as text, 10
            # would be class 2.
            numbered = all(name.isdecimal() for name in classes)
            numbers = {name: int(name) if numbered else i for i, name in enumerate(classes)}
            labels = [numbers[name.partition("/")[0]] for name in names]
    if not names:
        raise InputError(f"{spec.path}: holds no images")
    names, labels = names[: spec.limit], labels and labels[: spec.limit]
    root = str(spec.path)
    hashes = hash_files(
        root, {name: os.stat(os.path.join(root, name)) for name in names}, spec.limit, xxh3_128
    )
    steps = spec.model_dump(exclude={"path", "labels", "limit", "dtype"}, exclude_defaults=True)
    if spec.call and (script := source_file(spec.call)):
        steps["preprocess"] = [hash_path(script), spec.call.rpartition(":")[2]]
    contents = digest_of(hashes)
    return Index(spec, names, labels, contents, digest_of([contents, labels, steps]))


def tensor_files_in(folder: Path) -> list[Path]:
    found = [p for p in folder.iterdir() if _visible(p.name) and p.suffix.lower() in _TENSORS]
    if not found:
        raise InputError(f"{folder}: holds no .npy or .bin files")
    return sorted(found, key=lambda path: _natural(path.stem))


def _tensor_files(paths: list[Path], spec: TensorDataset) -> dict[str, Path] | Path:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if len(paths) == 1 and paths[0].is_dir():
        files = tensor_files_in(paths[0])
    elif len(paths) == 1 and paths[0].suffix.lower() == ".npy" and spec.stacked:
        return paths[0]
    else:
        files = paths
    if twice := [stem for stem, count in Counter(p.stem for p in files).items() if count > 1]:
        raise InputError(f"{files[0].parent}: two files have the stem {some(twice)}; keep one")
    return {path.stem: path for path in files}


def _stack_length(path: Path) -> int:
    from dnmetis_orch.tensors.spec import read_npy

    shape = read_npy(path, mapped=True).shape
    if not shape or not shape[0]:
        raise InputError(f"{path}: a stacked .npy needs its samples along the first axis")
    return int(shape[0])


def _pair_inputs(spec: TensorDataset) -> tuple[list[str], dict[str, list[Path] | Path]]:
    found = {key: _tensor_files(paths, spec) for key, paths in spec.inputs.items()}
    names = next((list(files) for files in found.values() if isinstance(files, dict)), None)
    sources: dict[str, list[Path] | Path] = {}
    for key, files in found.items():
        in_folder = spec.inputs[key][0].is_dir()
        if in_folder and isinstance(files, dict) and (odd := files.keys() ^ set(names or ())):
            raise InputError(
                f"{spec.inputs[key][0]}: inputs are paired by file stem, and not all of them have "
                f"{some(sorted(odd))}"
            )
        count = len(files) if isinstance(files, dict) else _stack_length(files)
        names = names or [str(position) for position in range(count)]
        if count != len(names):
            raise InputError(
                f"{spec.inputs[key][0]}: {count} samples, but another input has {len(names)}"
            )
        if isinstance(files, dict):
            sources[key] = (
                [files[name] for name in names]
                if files.keys() == set(names)
                else list(files.values())
            )
        else:
            sources[key] = files
    return names or [], sources


def _tensor_labels(path: Path, names: list[str], notes: list[str]) -> list[int]:
    if path.suffix.lower() == ".npy":
        from dnmetis_orch.tensors.spec import read_npy

        array = read_npy(path)
        values = array.ravel().tolist()
        if array.dtype.kind not in "iuf" or len(values) != len(names) or any(v % 1 for v in values):
            raise InputError(
                f"{path}: needs {len(names)} whole numbers, but is {array.dtype} "
                f"{list(array.shape)}"
            )
        return [int(value) for value in values]
    known = set(names)
    labels = read_labels(
        path, lambda name: next((s for s in (name, _stem(name)) if s in known), None), notes
    )
    if missing := [name for name in names if name not in labels]:
        raise InputError(f"{path}: has no label for {some(missing)}")
    return [labels[name] for name in names]


def _index_tensors(spec: TensorDataset, notes: list[str]) -> Index:
    names, sources = _pair_inputs(spec)
    labels = _tensor_labels(spec.labels, names, notes)[: spec.limit] if spec.labels else None
    names = names[: spec.limit]
    sources = {key: s[: spec.limit] if isinstance(s, list) else s for key, s in sources.items()}
    hashes = {
        key: hash_files("/", {str(p): p.stat() for p in s}, [str(s[0]), len(s)], xxh3_128)
        if isinstance(s, list)
        else hash_path(s)
        for key, s in sources.items()
    }
    contents = digest_of([hashes, len(names)])
    return Index(spec, names, labels, contents, digest_of([contents, labels]), sources)


def index_dataset(spec: ImageDataset | TensorDataset, base: Path, notes: list[str]) -> Index:
    try:
        if isinstance(spec, ImageDataset):
            return _index_images(spec, base, notes)
        return _index_tensors(spec, notes)
    except OSError as error:
        raise InputError(explain_os_error(error)) from None
